package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"
)

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	return data
}

// message gives a wrong first word, as Dask does when it sends large buffers.
func message(frames ...[]byte) []byte {
	data := words(0, uint64(len(frames)))
	for _, frame := range frames {
		data = append(data, words(uint64(len(frame)))...)
	}
	return append(data, bytes.Join(frames, nil)...)
}

func reading(data []byte) *Conn { return &Conn{reader: bufio.NewReader(bytes.NewReader(data))} }

func call(op string) []byte {
	frame := msgp.AppendMapHeader(nil, 3)
	frame = msgp.AppendString(msgp.AppendString(frame, "op"), op)
	frame = msgp.AppendBool(msgp.AppendString(frame, "close"), true)
	// A map whose key is a tuple, which no Go map of strings could hold.
	frame = msgp.AppendMapHeader(msgp.AppendString(frame, "who_has"), 1)
	return msgp.AppendNil(msgp.AppendArrayHeader(frame, 0))
}

func TestPayloadsAreSkippedAndTheNextRequestIsRead(t *testing.T) {
	conn := reading(append(message(call("run"), make([]byte, 1<<20), nil), message(call("kill"))...))
	for _, op := range []string{"run", "kill"} {
		if got, err := conn.ReadRequest(); err != nil || !reflect.DeepEqual(got, Request{Op: op, Reply: true, Close: true}) {
			t.Errorf("got %+v, %v; want op %s", got, err, op)
		}
	}
}

func TestMessagesPastTheLimitsAreRefusedBeforeTheyAreRead(t *testing.T) {
	for want, data := range map[string][]byte{
		"0 frames":            words(0, 0),
		"the limit is 65536":  words(0, 1<<40),
		"first frame has":     words(0, 1, 1<<40),
		"unexpected EOF":      words(0, 1, 10, 0),
		"a message has no op": message(msgp.AppendMapHeader(nil, 0)),
	} {
		if _, err := reading(data).ReadRequest(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
