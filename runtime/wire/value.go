package wire

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/tinylib/msgp/msgp"
)

// Value is a part of a message. The zero Value is absent, and is sent as nil.
// As the wrong type, or absent, it reads as that type's zero.
type Value struct {
	raw []byte
	// frames are those of its whole message, to which payloads refer by number.
	frames *[][]byte
}

// Key is a task's key, as its msgpack. Python always writes the shortest form, so equal keys have equal bytes.
type Key string

// TextKey is the key that is one string.
func TextKey(text string) Key { return Key(msgp.AppendString(nil, text)) }

// Value reads a key that came from Value.Key or TextKey.
func (k Key) Value() Value { return Value{raw: []byte(k)} }

// String is Python's repr of it.
func (k Key) String() string { return k.Value().String() }

// Parse returns the message that some frames hold.
func Parse(frames [][]byte) (Value, error) {
	if err := check(frames[0]); err != nil {
		return Value{}, err
	}
	return Value{raw: frames[0], frames: &frames}, nil
}

// Raw is the value's msgpack, which shares its message's memory.
func (v Value) Raw() []byte { return v.raw }

// Key copies the value as a key.
func (v Value) Key() Key { return Key(v.raw) }

// Exists tells a field that is nil from one that is absent.
func (v Value) Exists() bool { return len(v.raw) > 0 }

// IsNil is also true of an absent value.
func (v Value) IsNil() bool { return len(v.raw) == 0 || v.raw[0] == 0xc0 }

// Type is msgp.InvalidType for an absent value. A set and a payload are maps.
func (v Value) Type() msgp.Type { return msgp.NextType(v.raw) }

// Bytes is a string or binary value, in its message's memory.
func (v Value) Bytes() []byte {
	if len(v.raw) == 0 {
		return nil
	}
	if lead := v.raw[0]; lead&0xe0 == 0xa0 || lead >= 0xd9 && lead <= 0xdb || lead >= 0xc4 && lead <= 0xc6 {
		return v.raw[formats[lead].header:]
	}
	return nil
}

// Text copies a string.
func (v Value) Text() string { return string(v.Bytes()) }

// Bool is true of true alone.
func (v Value) Bool() bool { return len(v.raw) > 0 && v.raw[0] == 0xc3 }

func (v Value) isFloat() bool { return len(v.raw) > 0 && (v.raw[0] == 0xca || v.raw[0] == 0xcb) }

// Int reads a number, without any fraction.
func (v Value) Int() int64 {
	if v.isFloat() {
		return int64(v.Float())
	}
	n, _, _ := msgp.ReadInt64Bytes(v.raw)
	return n
}

// Float reads a number.
func (v Value) Float() float64 {
	if v.isFloat() {
		f, _, _ := msgp.ReadFloat64Bytes(v.raw)
		return f
	}
	return float64(v.Int())
}

// Cursor reads the parts of an array or a map in turn.
type Cursor struct {
	rest Value
	left int
}

// Left is how many parts are unread. A map's entry is two.
func (c *Cursor) Left() int { return c.left }

// Next is absent after the last part.
func (c *Cursor) Next() Value {
	if c.left == 0 {
		return Value{}
	}
	length := measure(c.rest.raw)
	part := Value{raw: c.rest.raw[:length:length], frames: c.rest.frames}
	c.rest.raw, c.left = c.rest.raw[length:], c.left-1
	return part
}

func (v Value) parts(kind uint8) Cursor {
	if len(v.raw) == 0 || formats[v.raw[0]].kind != kind {
		return Cursor{}
	}
	size, parts := open(v.raw)
	return Cursor{Value{v.raw[size:], v.frames}, parts}
}

// List reads an array or a set.
func (v Value) List() Cursor {
	if v.IsSet() {
		v = v.Get("as-list")
	}
	return v.parts(array)
}

// IsSet reports whether the value stands for a Python set.
func (v Value) IsSet() bool { return bytes.HasPrefix(v.raw, []byte("\x82\xa7__Set__")) }

// Len counts the items of an array or a set.
func (v Value) Len() int { return v.List().left }

// Items are those of an array or a set.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c := v.List(); c.left > 0 && yield(c.Next()); {
			continue
		}
	}
}

// Keys copies the items of an array or a set as keys.
func (v Value) Keys() []Key {
	keys := make([]Key, 0, v.Len())
	for item := range v.Items() {
		keys = append(keys, item.Key())
	}
	return keys
}

// Fields are the entries of a map.
func (v Value) Fields() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for c := v.parts(mapping); c.left > 0 && yield(c.Next(), c.Next()); {
			continue
		}
	}
}

// Amounts reads a map of names to numbers, such as resources. It is nil if there are none.
func (v Value) Amounts() (named map[string]float64) {
	for name, amount := range v.Fields() {
		if named == nil {
			named = map[string]float64{}
		}
		named[name.Name()] = amount.Float()
	}
	return named
}

// Name is a string as it is, and any other value as Python shows it.
func (v Value) Name() string {
	if v.Type() == msgp.StrType {
		return v.Text()
	}
	return v.String()
}

// Get returns a map's entry for a string. It reads the map from its start.
func (v Value) Get(name string) Value {
	for key, value := range v.Fields() {
		if string(key.Bytes()) == name {
			return value
		}
	}
	return Value{}
}

// Detach returns a copy that keeps none of its message's memory but its own large payloads.
func (v Value) Detach() Value {
	var b Builder
	b.Value(v)
	for i, frame := range b.Payloads {
		if len(frame) < smallFrame {
			b.Payloads[i] = bytes.Clone(frame)
		}
	}
	return b.Built()
}

// String is about Python's repr, for messages.
func (v Value) String() string {
	var parts []string
	switch v.Type() {
	case msgp.StrType:
		return "'" + v.Text() + "'"
	case msgp.BinType:
		return fmt.Sprintf("b%q", v.Bytes())
	case msgp.IntType, msgp.UintType:
		return fmt.Sprint(v.Int())
	case msgp.Float32Type, msgp.Float64Type:
		return fmt.Sprint(v.Float())
	case msgp.BoolType:
		return map[bool]string{true: "True", false: "False"}[v.Bool()]
	case msgp.ArrayType:
		for item := range v.Items() {
			parts = append(parts, item.String())
		}
		if len(parts) == 1 {
			return "(" + parts[0] + ",)"
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case msgp.MapType:
		for key, value := range v.Fields() {
			parts = append(parts, key.String()+": "+value.String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "None"
}
