package wire

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// bufferBytes is the most that one TLS record holds.
const bufferBytes = 16 << 10

// Conn is one connection. One goroutine may read while another writes.
type Conn struct {
	net.Conn
	reader *bufio.Reader
	writer *bufio.Writer
	// socket is nil unless it came from UnderTLS.
	socket *gatheringSocket
}

// NewConn is for a peer that needs no handshake.
func NewConn(conn net.Conn) *Conn {
	return &Conn{Conn: conn, reader: bufio.NewReaderSize(conn, bufferBytes), writer: bufio.NewWriterSize(conn, bufferBytes)}
}

// Greet does the handshake, which is the same at both ends, and turns compression off.
func Greet(conn net.Conn) (*Conn, error) {
	c := NewConn(conn)
	err := c.Send(Map{"compression": nil, "python": []int{3, 0, 0}, "pickle-protocol": 5})
	if err == nil {
		_, err = c.Receive()
	}
	// Not sooner, since TLS's own handshake waits for answers to what it writes.
	if secure, ok := conn.(*tls.Conn); ok {
		c.socket, _ = secure.NetConn().(*gatheringSocket)
	}
	return c, err
}

// Send writes what Builder.Any takes as one message.
func (c *Conn) Send(value any) error {
	var b Builder
	b.Any(value)
	return c.SendBuilt(&b)
}

// SendBuilt writes one message.
func (c *Conn) SendBuilt(b *Builder) error {
	if c.socket == nil {
		return WriteMessage(c.writer, b.Head, b.Payloads)
	}
	c.socket.gather()
	return cmp.Or(WriteMessage(c.writer, b.Head, b.Payloads), c.socket.flush())
}

// Receive waits for one message.
func (c *Conn) Receive() (Value, error) { return ReadMessage(c.reader) }

// AwaitInput returns when there is something to receive, or with the error that Receive would give.
func (c *Conn) AwaitInput() error {
	_, err := c.reader.Peek(1)
	return err
}

// Call sends a request and waits for its reply. A failure in the peer is a Remote.
func (c *Conn) Call(request any) (Value, error) {
	if err := c.Send(request); err != nil {
		return Value{}, err
	}
	reply, err := c.Receive()
	if string(reply.Get("status").Bytes()) == "uncaught-error" {
		return reply, Remote{reply}
	}
	return reply, midway(err)
}

// ErrTakenOver is what a handler returns after it has used the connection as a stream, to its end.
var ErrTakenOver = errors.New("the connection was a stream")

// Serve answers calls until the peer closes. A handler's error is raised in the caller.
func (c *Conn) Serve(handle func(op string, request Value) (any, error)) error {
	for {
		relayed, goesOn, err := c.serveOne(handle)
		reclaim(relayed)
		if !goesOn {
			return err
		}
	}
}

// serveOne also returns the size of the call's payloads, to which nothing then refers.
func (c *Conn) serveOne(handle func(op string, request Value) (any, error)) (relayed int, goesOn bool, err error) {
	request, err := c.Receive()
	switch {
	case errors.Is(err, io.EOF):
		return 0, false, nil
	case errors.Is(err, ErrLimit):
		return 0, false, errors.Join(err, c.Send(Failure(Raise("ValueError", "%v", err), "uncaught-error")))
	case err != nil:
		return 0, false, err
	}
	var answer any = "OK"
	op := request.Get("op").Text()
	if op != "close" {
		if answer, err = handle(op, request); errors.Is(err, ErrTakenOver) {
			return 0, false, nil
		} else if err != nil {
			answer = Failure(err, "uncaught-error")
		}
	}
	var b Builder
	if reply := request.Get("reply"); reply.Bool() || !reply.Exists() {
		b.Any(answer)
		if err := c.SendBuilt(&b); err != nil {
			return 0, false, err
		}
	}
	return bytesIn(*request.frames) + bytesIn(b.Payloads), op != "close" && !request.Get("close").Bool(), nil
}
