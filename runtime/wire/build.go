package wire

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"
)

// The keys of the maps that stand for payloads.
const (
	serializedMark = "\x81\xae__Serialized__"
	pickledMark    = "\x81\xab__Pickled__"
)

// Map is a message, or any map with strings for keys.
type Map = map[string]any

// Entries are a map that keeps its order, and may have any keys.
type Entries []Entry

// Entry is one of Entries.
type Entry struct{ Key, Value any }

// Set is sent as a Python set of a slice's items.
type Set struct{ Items any }

// Pickled is a payload that Python unpickles as it reads the message.
type Pickled struct {
	// Header is from PickledHeader.
	Header  []byte
	Buffers [][]byte
}

// PickledHeader wraps a pickle that has some out-of-band buffers.
func PickledHeader(pickle []byte, buffers int) []byte {
	header := append(make([]byte, 0, len(pickle)+40), "\x82\xabpickled-obj"...)
	header = append(msgp.AppendBytes(header, pickle), "\xaenum-sub-frames"...)
	return msgp.AppendInt(header, buffers)
}

// Builder writes one message. Code that must be fast appends to Head itself.
type Builder struct {
	Head     []byte
	Payloads [][]byte
}

// Encode returns what Any writes.
func Encode(value any) Value {
	var b Builder
	b.Any(value)
	return b.Built()
}

// Built returns what has been written, which must be one whole value.
func (b *Builder) Built() Value {
	if len(b.Payloads) == 0 {
		return Value{raw: b.Head}
	}
	frames := append([][]byte{b.Head}, b.Payloads...)
	return Value{raw: b.Head, frames: &frames}
}

// Any writes nil, a bool, a number, a string, []byte, a type of this package, or a slice or map of those.
func (b *Builder) Any(value any) {
	switch value := value.(type) {
	case nil:
		b.Head = msgp.AppendNil(b.Head)
	case Value:
		b.Value(value)
	case Key:
		b.Head = append(b.Head, value...)
	case Pickled:
		b.Pickled(value)
	case Set:
		b.Head = append(b.Head, "\x82\xa7__Set__\xc3\xa7as-list"...)
		b.Any(value.Items)
	case Entries:
		b.Head = msgp.AppendMapHeader(b.Head, uint32(len(value)))
		for _, entry := range value {
			b.Any(entry.Key)
			b.Any(entry.Value)
		}
	case []byte:
		b.Head = msgp.AppendBytes(b.Head, value)
	default:
		b.reflected(reflect.ValueOf(value))
	}
}

func (b *Builder) reflected(v reflect.Value) {
	switch {
	case v.Kind() == reflect.String:
		b.Head = msgp.AppendString(b.Head, v.String())
	case v.Kind() == reflect.Bool:
		b.Head = msgp.AppendBool(b.Head, v.Bool())
	case v.CanFloat():
		b.Head = msgp.AppendFloat64(b.Head, v.Float())
	case v.CanUint():
		b.Head = msgp.AppendUint64(b.Head, v.Uint())
	case v.CanInt() && v.Int() >= 0:
		// That is the form which Python gives the same number.
		b.Head = msgp.AppendUint64(b.Head, uint64(v.Int()))
	case v.CanInt():
		b.Head = msgp.AppendInt64(b.Head, v.Int())
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		b.Head = msgp.AppendArrayHeader(b.Head, uint32(v.Len()))
		for i := range v.Len() {
			b.Any(v.Index(i).Interface())
		}
	case v.Kind() == reflect.Map:
		b.Head = msgp.AppendMapHeader(b.Head, uint32(v.Len()))
		// Python keeps a dict's order, so a program would otherwise see another each time.
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			b.Any(key.Interface())
			b.Any(v.MapIndex(key).Interface())
		}
	default:
		panic(fmt.Sprintf("wire cannot send a %s", v.Type()))
	}
}

// Pickled writes a payload, which it does not copy.
func (b *Builder) Pickled(p Pickled) {
	b.refer(pickledMark)
	b.Payloads = append(append(b.Payloads, p.Header), p.Buffers...)
}

// refer writes a reference to the next payload.
func (b *Builder) refer(mark string) {
	b.Head = msgp.AppendUint(append(b.Head, mark...), uint(1+len(b.Payloads)))
}

// Value forwards a part of another message, with its payloads, which it neither copies nor opens.
func (b *Builder) Value(v Value) {
	switch {
	case !v.Exists():
		b.Head = msgp.AppendNil(b.Head)
	case !bytes.Contains(v.raw, []byte("ed__")):
		b.Head = append(b.Head, v.raw...)
	default:
		for rest := v.raw; len(rest) > 0; {
			size, _ := open(rest)
			if mark := markAt(rest); mark != "" {
				size = measure(rest)
				b.forward(mark, Value{rest[len(mark):size], v.frames})
			} else {
				b.Head = append(b.Head, rest[:size]...)
			}
			rest = rest[size:]
		}
	}
}

func markAt(data []byte) string {
	for _, mark := range []string{serializedMark, pickledMark} {
		if len(data) > len(mark) && string(data[:len(mark)]) == mark {
			return mark
		}
	}
	return ""
}

// IsPayload reports whether the value stands for frames, which only Python can read.
func (v Value) IsPayload() bool { return markAt(v.raw) != "" }

// forward writes nil for a reference to frames that are not there, which would end its reader's stream.
func (b *Builder) forward(mark string, number Value) {
	frames := number.referred()
	if frames == nil {
		b.Head = msgp.AppendNil(b.Head)
		return
	}
	b.refer(mark)
	b.Payloads = append(b.Payloads, frames...)
}

// referred returns the header with this number, and the frames that belong to it.
func (v Value) referred() [][]byte {
	first := v.Int()
	if v.frames == nil || first < 1 || first >= int64(len(*v.frames)) {
		return nil
	}
	frames := (*v.frames)[first:]
	if check(frames[0]) != nil {
		return nil
	}
	count := Value{raw: frames[0]}.Get("num-sub-frames").Int()
	if count < 0 || count >= int64(len(frames)) {
		return nil
	}
	return frames[:1+count]
}

// Pickled is the payload that the value stands for, in its message's memory. It is empty for any other value.
func (v Value) Pickled() Pickled {
	if markAt(v.raw) == pickledMark {
		if frames := (Value{v.raw[len(pickledMark):], v.frames}).referred(); frames != nil {
			return Pickled{Header: frames[0], Buffers: frames[1:]}
		}
	}
	return Pickled{}
}

// Pickle is the pickle itself, without its buffers.
func (p Pickled) Pickle() []byte { return Value{raw: p.Header}.Get("pickled-obj").Bytes() }

// Frame returns the frame of the value's message that has this value for its number, or nil.
func (v Value) Frame() []byte {
	if number := v.Int(); v.frames != nil && number >= 1 && number < int64(len(*v.frames)) {
		return (*v.frames)[number]
	}
	return nil
}
