// Package wire speaks the protocol of Dask's distributed package.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tinylib/msgp/msgp"
)

// Limits on one message. Only the first frame is kept, so payloads cost no memory.
const (
	maxFrames      = 1 << 16
	maxHeaderBytes = 64 << 20
)

// Conn is one connection, after its handshake.
type Conn struct {
	conn   net.Conn
	reader *bufio.Reader
}

// Accept does the handshake, turning compression off.
func Accept(conn net.Conn) (*Conn, error) {
	c := &Conn{conn: conn, reader: bufio.NewReader(conn)}
	err := c.Write(map[string]any{"compression": nil, "python": []any{3, 0, 0}, "pickle-protocol": 5})
	if err == nil {
		_, err = c.read()
	}
	return c, err
}

// Write sends a value as a message of one frame.
func (c *Conn) Write(value any) error {
	const prefix = 3 * 8
	message, err := msgp.AppendIntf(make([]byte, prefix), value)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(message, uint64(len(message)-8))
	binary.LittleEndian.PutUint64(message[8:], 1)
	binary.LittleEndian.PutUint64(message[16:], uint64(len(message)-prefix))
	_, err = c.conn.Write(message)
	return err
}

// read returns a message's msgpack frame and skips its payload frames.
func (c *Conn) read() ([]byte, error) {
	// The first word is not the message's size, so only the table of lengths is used.
	var head struct{ _, Frames uint64 }
	if err := binary.Read(c.reader, binary.LittleEndian, &head); err != nil {
		return nil, err
	}
	if head.Frames == 0 || head.Frames > maxFrames {
		return nil, fmt.Errorf("a message has %d frames; the limit is %d", head.Frames, maxFrames)
	}
	lengths := make([]uint64, head.Frames)
	if err := binary.Read(c.reader, binary.LittleEndian, lengths); err != nil {
		return nil, err
	}
	if lengths[0] > maxHeaderBytes {
		return nil, fmt.Errorf("a message's first frame has %d bytes; the limit is %d", lengths[0], maxHeaderBytes)
	}
	frame := make([]byte, lengths[0])
	if _, err := io.ReadFull(c.reader, frame); err != nil {
		return nil, err
	}
	for _, length := range lengths[1:] {
		if _, err := io.CopyN(io.Discard, c.reader, int64(length)); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// Request is one remote call, less its arguments.
type Request struct {
	Op string
	// Reply and Close are what the caller asks for after the call.
	Reply, Close bool
}

// ReadRequest waits for the next call.
func (c *Conn) ReadRequest() (Request, error) {
	frame, err := c.read()
	if err != nil {
		return Request{}, err
	}
	request := Request{Reply: true}
	fields, frame, err := msgp.ReadMapHeaderBytes(frame)
	for ; err == nil && fields > 0; fields-- {
		var name string
		if name, frame, err = msgp.ReadStringBytes(frame); err != nil {
			break
		}
		switch name {
		case "op":
			request.Op, frame, err = msgp.ReadStringBytes(frame)
		case "reply":
			request.Reply, frame, err = msgp.ReadBoolBytes(frame)
		case "close":
			request.Close, frame, err = msgp.ReadBoolBytes(frame)
		default:
			frame, err = msgp.Skip(frame)
		}
	}
	if err == nil && request.Op == "" {
		err = errors.New("a message has no op")
	}
	return request, err
}

// Serve answers calls until the peer closes. A handler's error is raised in the caller.
func (c *Conn) Serve(handle func(Request) (any, error)) error {
	for {
		request, err := c.ReadRequest()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var answer any = "OK"
		if request.Op != "close" {
			if answer, err = handle(request); err != nil {
				answer = map[string]any{"status": "uncaught-error", "exception": err.Error(), "exception_text": err.Error()}
			}
		}
		if request.Reply {
			if err := c.Write(answer); err != nil {
				return err
			}
		}
		if request.Close || request.Op == "close" {
			return nil
		}
	}
}
