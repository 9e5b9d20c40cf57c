// Package wire speaks the protocol of Dask's distributed package. A message is
// one frame of msgpack, and payload frames that pass through unopened.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Limits on one message. A gather of a million results has about three million frames.
const (
	MaxFrames       = 1 << 24
	MaxMessageBytes = 64 << 30
	MaxNesting      = 256
)

// ErrLimit marks a message that was refused for its size.
var ErrLimit = errors.New("a message is past a limit")

const (
	wordBytes = 8
	// Frames under smallFrame share one buffer, here and in the Python that reads them.
	// A larger one has its own, so that keeping it keeps no other.
	smallFrame   = 16 << 10
	sharedBuffer = 1 << 20
	// trustedLength is the most that is allocated on a peer's word, ahead of the data.
	trustedLength = 64 << 20
)

// ReadMessage reads one message, and checks that its msgpack is whole.
func ReadMessage(r *bufio.Reader) (Value, error) {
	lengths, err := readLengths(r)
	if err != nil {
		return Value{}, err
	}
	var small uint64
	for _, length := range lengths {
		if length < smallFrame {
			small += length
		}
	}
	frames := make([][]byte, len(lengths))
	var shared []byte
	for i, length := range lengths {
		switch {
		case length > trustedLength:
			var grown bytes.Buffer
			_, err = io.CopyN(&grown, r, int64(length))
			frames[i] = grown.Bytes()
		case length >= smallFrame:
			frames[i] = largeFrame(length)
			_, err = io.ReadFull(r, frames[i])
		default:
			if uint64(len(shared)) < length {
				shared = make([]byte, min(small, sharedBuffer))
			}
			frames[i], shared, small = shared[:length:length], shared[length:], small-length
			_, err = io.ReadFull(r, frames[i])
		}
		if err != nil {
			return Value{}, midway(err)
		}
	}
	return Parse(frames)
}

func midway(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func readWord(r *bufio.Reader) (uint64, error) {
	data, err := r.Peek(wordBytes)
	if err != nil {
		return 0, err
	}
	word := binary.LittleEndian.Uint64(data)
	_, err = r.Discard(wordBytes)
	return word, err
}

func readLengths(r *bufio.Reader) ([]uint64, error) {
	// The first word is not the message's size, so only the table of lengths is used.
	if _, err := readWord(r); err != nil {
		return nil, err
	}
	count, err := readWord(r)
	if err != nil {
		return nil, midway(err)
	}
	if count == 0 || count > MaxFrames {
		return nil, fmt.Errorf("%w: it has %d frames, and may have 1 to %d", ErrLimit, count, MaxFrames)
	}
	lengths := make([]uint64, 0, min(count, 1<<16))
	for total := uint64(0); count > 0; count-- {
		length, err := readWord(r)
		if err != nil {
			return nil, midway(err)
		}
		if total += length; length > MaxMessageBytes || total > MaxMessageBytes {
			return nil, fmt.Errorf("%w: it has more than %d GiB", ErrLimit, MaxMessageBytes>>30)
		}
		lengths = append(lengths, length)
	}
	return lengths, nil
}

// WriteMessage writes one message and flushes.
func WriteMessage(w *bufio.Writer, head []byte, payloads [][]byte) error {
	shared := wordBytes*(2+len(payloads)) + len(head)
	for _, frame := range payloads {
		if len(frame) >= smallFrame {
			break
		}
		shared += len(frame)
	}
	// A bufio.Writer keeps its first error for Flush.
	writeWord := func(n int) { _, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), uint64(n))) }
	writeWord(shared)
	writeWord(1 + len(payloads))
	writeWord(len(head))
	for _, frame := range payloads {
		writeWord(len(frame))
	}
	_, _ = w.Write(head)
	for _, frame := range payloads {
		_, _ = w.Write(frame)
	}
	return w.Flush()
}
