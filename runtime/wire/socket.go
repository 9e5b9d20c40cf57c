package wire

import (
	"bufio"
	"net"
	"sync"
)

// These are shared, since few of many connections carry much at any moment.
var (
	gatherers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16*bufferBytes) }}
	readers   = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16*bufferBytes) }}
)

// gatheringSocket spares TLS a system call for each of a message's records.
type gatheringSocket struct {
	net.Conn
	// mu is needed since TLS also writes while it reads.
	mu       sync.Mutex
	gatherer *bufio.Writer
	// ahead is set while more comes than TLS asks for.
	ahead *bufio.Reader
}

// UnderTLS makes a socket cheaper for a Conn to use through crypto/tls.
func UnderTLS(socket net.Conn) net.Conn { return &gatheringSocket{Conn: socket} }

func (s *gatheringSocket) Read(data []byte) (n int, err error) {
	if s.ahead != nil {
		if n, err = s.ahead.Read(data); n < len(data) && s.ahead.Buffered() == 0 {
			s.ahead.Reset(nil)
			readers.Put(s.ahead)
			s.ahead = nil
		}
		return n, err
	}
	if n, err = s.Conn.Read(data); n == len(data) {
		s.ahead = readers.Get().(*bufio.Reader)
		s.ahead.Reset(s.Conn)
	}
	return n, err
}

func (s *gatheringSocket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gatherer == nil {
		return s.Conn.Write(data)
	}
	return s.gatherer.Write(data)
}

// gather holds back what is written until flush.
func (s *gatheringSocket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gatherer = gatherers.Get().(*bufio.Writer)
	s.gatherer.Reset(s.Conn)
}

func (s *gatheringSocket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.gatherer.Flush()
	s.gatherer.Reset(nil)
	gatherers.Put(s.gatherer)
	s.gatherer = nil
	return err
}
