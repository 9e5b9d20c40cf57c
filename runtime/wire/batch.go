package wire

import (
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

const (
	// LongArray is the header of an array whose length is filled in later.
	LongArray = "\xdd\x00\x00\x00\x00"
	// keptBuffer is the largest buffer that is used again.
	keptBuffer = 256 << 10
)

// Batch gathers the messages of a stream, which go as one array.
type Batch struct {
	Builder
	Count uint32
}

// Begin starts a message, which the caller then writes.
func (b *Batch) Begin() {
	if b.Count == 0 {
		b.Head = append(b.Head, LongArray...)
	}
	b.Count++
}

// Take empties the batch, which goes on in the memory of one that has been sent.
func (b *Batch) Take(sent Batch) Batch {
	taken := *b
	*b = Batch{Builder: Builder{Head: sent.Head[:0]}}
	return taken
}

// SendBatch writes nothing for an empty one, and lets go of its payloads.
func (c *Conn) SendBatch(b *Batch) error {
	if b.Count == 0 {
		return nil
	}
	binary.BigEndian.PutUint32(b.Head[1:], b.Count)
	err := c.SendBuilt(&b.Builder)
	if b.Payloads = nil; cap(b.Head) > keptBuffer {
		b.Head = nil
	}
	return err
}

// Opening is the start of a map with some entries, for a message that is written by hand.
func Opening(entries uint32, parts ...any) string {
	b := Builder{Head: msgp.AppendMapHeader(nil, entries)}
	for _, part := range parts {
		b.Any(part)
	}
	return string(b.Head)
}
