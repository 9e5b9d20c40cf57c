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

func read(data []byte) (Value, error) { return ReadMessage(bufio.NewReader(bytes.NewReader(data))) }

func written(b *Builder) []byte {
	var data bytes.Buffer
	_ = WriteMessage(bufio.NewWriter(&data), b.Head, b.Payloads) // a buffer takes all
	return data.Bytes()
}

func sample() []byte {
	var b Builder
	b.Any([]any{
		Pickled{Header: PickledHeader([]byte("first"), 0)},
		map[Key]any{Encode([]any{"x", 200}).Key(): Pickled{PickledHeader([]byte("second"), 2), [][]byte{make([]byte, 1<<20), nil}}},
		Set{[]float64{0.5}},
	})
	return written(&b)
}

func TestAPayloadIsForwardedWithItsOwnFramesAlone(t *testing.T) {
	whole, err := read(sample())
	if err != nil {
		t.Fatal(err)
	}
	parts := whole.List()
	parts.Next()
	var b Builder
	b.Value(parts.Next().Detach())
	again, err := read(written(&b))
	if got, want := again.String(), "{('x', 200): {'__Pickled__': 1}}"; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if want := (*whole.frames)[2:]; !reflect.DeepEqual((*again.frames)[1:], want) {
		t.Errorf("%d frames were forwarded, want the last %d", len(*again.frames)-1, len(want))
	}
	if set := parts.Next().List(); set.Next().Float() != 0.5 || set.Next().Exists() {
		t.Error("the set was misread")
	}
}

func TestKeysHaveTheBytesThatPythonGivesThem(t *testing.T) {
	if got, want := Encode([]any{"a", 200, -1, 70000}).Key(), Key("\x94\xa1a\xcc\xc8\xff\xce\x00\x01\x11\x70"); got != want {
		t.Errorf("got %q, want %q", string(got), string(want))
	}
}

func TestMessagesPastTheLimitsAreRefusedBeforeTheyAreRead(t *testing.T) {
	for want, data := range map[string][]byte{
		"it has 0 frames":           words(0, 0),
		"may have 1 to 16777216":    words(0, 1<<40),
		"more than 64 GiB":          words(0, 2, 40<<30, 40<<30),
		"unexpected EOF":            words(0, 1, 60<<30, 0),
		"nested more than 256 deep": message(append(bytes.Repeat([]byte{0x91}, MaxNesting+1), 0)),
		"cut short":                 message([]byte("\xdd\xff\xff\xff\xff")),
	} {
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := read(message(append(bytes.Repeat([]byte{0x91}, MaxNesting), 0))); err != nil {
		t.Error(err)
	}
}

// FuzzMessage holds the decoder to msgp's verdict, and each use of a message to no panic and a whole result.
func FuzzMessage(f *testing.F) {
	f.Add(Encode(Map{"op": "x", "keys": Set{[]any{"a", []any{"b", 1.5}}}}).Raw(), []byte(nil))
	f.Add([]byte("\x92"+serializedMark+"\x01"+pickledMark+"\x02"), PickledHeader(nil, 1))
	f.Fuzz(func(t *testing.T, head, payload []byte) {
		_, _ = read(head)
		v, err := read(message(head, payload, nil))
		if rest, theirs := msgp.Skip(head); err == nil && (theirs != nil || len(rest) > 0) {
			t.Fatalf("it was accepted, and msgp says %v with %d bytes left", theirs, len(rest))
		}
		if err != nil {
			return
		}
		_, _, _, _ = v.String(), v.Keys(), v.Frame(), v.Get("op").Text()
		Exception{"E", []any{v}}.Pickle()
		var b Builder
		b.Value(v.Detach())
		if _, err := read(written(&b)); err != nil {
			t.Fatalf("what was forwarded cannot be read: %v", err)
		}
	})
}
