//go:build unix

package scheduler

import (
	"encoding/binary"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	// sendGap follows a batch, which lets a busy stream's grow. After one of under fewMessages
	// to a worker it would only slow a graph whose tasks wait for each other.
	sendGap, fewMessages = time.Millisecond, 16
	// After a batch of nothing but keys to drop, the next such waits this long for each worker that there is.
	// Or else a Client that lets go of many futures would cost a batch for each.
	dropGapPerWorker, longestDropGap = 100 * time.Microsecond, 100 * time.Millisecond
	// A stalled peer with more than mostUnsent bytes waiting is cut off. Any with more than mostUnsentEvents gets no events.
	mostUnsent, mostUnsentEvents = 1 << 30, 64 << 20
	// sharedFrame is the size from which a payload that waits several times over is counted once.
	sharedFrame = 1 << 10
)

// mailbox is the stream to one client or worker. It is under the server's lock.
type mailbox struct {
	wire.Batch
	// list is the open list of keys that ends the last message: its op, where its header is, and its length.
	list struct {
		op    string
		at    int
		count uint32
	}
	// eventBytes are the payloads of unsent events.
	eventBytes int
	// waitingSince is when the oldest unsent message was posted.
	waitingSince time.Time
	// urgent is set when more than keys to drop is waiting. Those alone wait until dropsDue.
	urgent   bool
	dropsDue time.Time
	closing  bool
	posted   signal
	hangUp   func()
}

func newMailbox(hangUp func()) *mailbox { return &mailbox{posted: newSignal(), hangUp: hangUp} }

// begin starts a message, which the caller then writes.
func (m *mailbox) begin() {
	m.addMessage()
	m.hurry()
}

// hurry sends what waits, though it be only keys to drop.
func (m *mailbox) hurry() {
	if !m.urgent {
		m.urgent = true
		m.posted.raise()
	}
}

func (m *mailbox) addMessage() {
	if m.Begin(); m.Count == 1 {
		m.waitingSince = time.Now()
	}
	m.list.op = ""
}

func (m *mailbox) post(message wire.Map) {
	m.begin()
	m.Any(message)
}

// postDrop adds a key to a message that opens with some msgpack and ends in a list of keys.
func (m *mailbox) postDrop(opening string, key wire.Key) {
	if m.list.op != opening {
		if m.addMessage(); m.Count == 1 {
			time.AfterFunc(m.dropsDue.Sub(m.waitingSince), m.posted.raise)
		}
		m.Head = append(m.Head, opening...)
		m.list.op, m.list.at, m.list.count = opening, len(m.Head), 0
		m.Head = append(m.Head, wire.LongArray...)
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

// heldBytes is the memory that unsent messages keep alive, even after their tasks are forgotten.
func (m *mailbox) heldBytes() int {
	held, seen := len(m.Head), map[*byte]bool{}
	for _, frame := range m.Payloads {
		if len(frame) >= sharedFrame {
			if seen[&frame[0]] {
				continue
			}
			seen[&frame[0]] = true
		}
		held += len(frame)
	}
	return held
}

// cutOffStalledPeers goes by time as well as size, since one sound graph may post any amount at once.
func (s *server) cutOffStalledPeers() {
	judge := func(peer string, m *mailbox) {
		if m.Count > 0 && time.Since(m.waitingSince) > s.dask.ConnectTimeout && m.heldBytes() > s.mostUnsent {
			s.logger.Warn("a peer that does not read was cut off", "peer", peer)
			m.hangUp()
		}
	}
	for id, c := range s.clients {
		judge(id, c.mail)
	}
	for _, w := range s.state.Workers() {
		judge(w.Name, linked(w).mail)
	}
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
func (s *server) deliver(m *mailbox, conn *wire.Conn, gapAfter uint32) {
	defer m.hangUp()
	var batch wire.Batch
	var due time.Time
	for range m.posted {
		time.Sleep(time.Until(due))
		s.mu.Lock()
		if m.Count > 0 && !m.urgent {
			m.dropsDue = time.Now().Add(min(longestDropGap, dropGapPerWorker*time.Duration(len(s.state.Workers()))))
		}
		batch = m.Take(batch)
		closing := m.closing
		m.list.op, m.eventBytes, m.urgent = "", 0, false
		s.mu.Unlock()
		if conn.SendBatch(&batch) != nil || closing {
			return
		}
		if batch.Count >= gapAfter {
			due = time.Now().Add(sendGap)
		}
	}
}
