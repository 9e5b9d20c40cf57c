package rpc

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
)

// largestAnswer has room for tens of thousands of containers.
const largestAnswer = 64 << 20

// frame is a length and then messages, of which the first is a header.
func frame(messages ...wire.Builder) []byte {
	body := wire.Delimited(messages...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// readFrame returns what follows the length.
func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > largestAnswer {
		return nil, fmt.Errorf("an answer of %d bytes is too large; is this a Hadoop RPC port?", size)
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err == nil && len(body) < int(size) {
		err = io.ErrUnexpectedEOF
	}
	return body, err
}

// requestHeader is an RpcRequestHeaderProto.
func requestHeader(callID int32, clientID []byte) wire.Builder {
	const protocolBuffers, finalPacket = 2, 0
	return wire.Builder{}.Int(1, protocolBuffers).Int(2, finalPacket).Signed(3, callID).Bytes(4, clientID)
}

// readAnswer reads a frame that starts with an RpcResponseHeaderProto.
func readAnswer(r io.Reader, callID int32) (wire.Message, error) {
	body, err := readFrame(r)
	if err != nil {
		return wire.Message{}, err
	}
	header, rest := wire.ReadDelimited(body)
	answered, status := int32(header.Int(1)), header.Int(2)
	switch {
	case header.Err() != nil:
		return wire.Message{}, header.Err()
	case status != 0:
		return wire.Message{}, &RemoteError{Class: header.Text(4), Message: header.Text(5)}
	case answered != callID:
		return wire.Message{}, fmt.Errorf("the server answered call %d instead of call %d", answered, callID)
	}
	answer, _ := wire.ReadDelimited(rest)
	return answer, answer.Err()
}
