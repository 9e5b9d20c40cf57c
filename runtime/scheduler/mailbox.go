//go:build unix

package scheduler

import (
	"encoding/binary"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// sendGap is the least time between two batches, which lets a busy stream's grow.
	sendGap = time.Millisecond
	// A peer with more than mostUnsent bytes waiting is cut off, and one with more than mostUnsentEvents gets no events.
	mostUnsent, mostUnsentEvents = 1 << 30, 64 << 20
	// keptBuffer is the largest buffer that is used again.
	keptBuffer = 256 << 10
	// longArray is the header of an array whose length is filled in later.
	longArray = "\xdd\x00\x00\x00\x00"
)

// mailbox is the stream to one client or worker. It is under the server's lock.
type mailbox struct {
	wire.Builder
	count uint32
	// list is the open list of keys that ends the last message: its op, where its header is, and its length.
	list struct {
		op    string
		at    int
		count uint32
	}
	// eventBytes are the payloads of unsent events. Those of tasks are in memory anyway.
	eventBytes int
	closing    bool
	posted     signal
	hangUp     func()
}

func newMailbox(hangUp func()) *mailbox { return &mailbox{posted: newSignal(), hangUp: hangUp} }

// begin starts a message, which the caller then writes.
func (m *mailbox) begin() {
	if len(m.Head) > mostUnsent {
		m.hangUp()
		m.Builder, m.count = wire.Builder{}, 0
	}
	if m.count == 0 {
		m.Head = append(m.Head, longArray...)
		m.posted.raise()
	}
	m.count++
	m.list.op = ""
}

func (m *mailbox) post(message wire.Map) {
	m.begin()
	m.Any(message)
}

// postKey adds a key to a message that opens with some msgpack and ends in a list of keys.
func (m *mailbox) postKey(opening string, key wire.Key) {
	if m.list.op != opening {
		m.begin()
		m.Head = append(m.Head, opening...)
		m.list.op, m.list.at, m.list.count = opening, len(m.Head), 0
		m.Head = append(m.Head, longArray...)
	}
	m.Head = append(m.Head, key...)
	m.list.count++
	binary.BigEndian.PutUint32(m.Head[m.list.at+1:], m.list.count)
}

// postEvent reports whether the peer reads fast enough to get it.
func (m *mailbox) postEvent(message wire.Map) bool {
	if len(m.Head)+m.eventBytes > mostUnsentEvents {
		return false
	}
	before := len(m.Payloads)
	m.post(message)
	for _, frame := range m.Payloads[before:] {
		m.eventBytes += len(frame)
	}
	return true
}

// close hangs up once all has been sent, or after a while if the peer does not read.
func (m *mailbox) close() {
	if !m.closing {
		m.closing = true
		m.posted.raise()
		time.AfterFunc(10*time.Second, m.hangUp)
	}
}

// deliver sends a mailbox's messages until it is closed or its peer is gone.
func (s *server) deliver(m *mailbox, conn *wire.Conn) {
	defer m.hangUp()
	var spare []byte
	for range m.posted {
		s.mu.Lock()
		batch, count, closing := m.Builder, m.count, m.closing
		m.Builder, m.count, m.list.op, m.eventBytes = wire.Builder{Head: spare}, 0, "", 0
		s.mu.Unlock()
		if count > 0 {
			binary.BigEndian.PutUint32(batch.Head[1:], count)
			if conn.SendBuilt(&batch) != nil {
				return
			}
		}
		if closing {
			return
		}
		if spare = batch.Head[:0]; cap(spare) > keptBuffer {
			spare = nil
		}
		time.Sleep(sendGap)
	}
}
