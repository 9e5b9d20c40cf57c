// Package wire builds and reads Protocol Buffers messages by field number,
// which for a few messages is far less code than Hadoop's generated schema.
package wire

import (
	"fmt"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Builder is an encoded message. Each method appends a field, even one whose
// value is zero: many of Hadoop's defaults are not zero.
type Builder []byte

// Int appends an int32, int64, enum or bool field.
func (b Builder) Int(field protowire.Number, value int64) Builder {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(value))
}

// Signed appends a sint32 field.
func (b Builder) Signed(field protowire.Number, value int32) Builder {
	return b.Int(field, int64(protowire.EncodeZigZag(int64(value))))
}

// Bytes appends a bytes field or a nested message.
func (b Builder) Bytes(field protowire.Number, value []byte) Builder {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

// Text appends a string field.
func (b Builder) Text(field protowire.Number, value string) Builder {
	return b.Bytes(field, []byte(value))
}

// Delimited joins messages, each after its length.
func Delimited(messages ...Builder) []byte {
	var joined []byte
	for _, message := range messages {
		joined = protowire.AppendBytes(joined, message)
	}
	return joined
}

// Message reads an encoded message. A field that is absent or malformed reads
// as zero; Err tells the two apart once the reading is done.
type Message struct {
	data []byte
	err  *error // shared with the nested messages
}

// ReadDelimited returns the length-prefixed message that b starts with, and
// what follows it.
func ReadDelimited(b []byte) (Message, []byte) {
	data, n := protowire.ConsumeBytes(b)
	message := Message{data, new(error)}
	if n < 0 {
		message.fail(n)
		return message, nil
	}
	return message, b[n:]
}

// Read returns the message that fills b.
func Read(b []byte) Message { return Message{b, new(error)} }

// Err reports whether anything read so far, at any depth, was malformed.
func (m Message) Err() error { return *m.err }

// Has reports whether a field is present.
func (m Message) Has(field protowire.Number) bool {
	return m.last(field, protowire.VarintType) != nil || m.last(field, protowire.BytesType) != nil
}

// Int reads an int32, int64, enum or bool field.
func (m Message) Int(field protowire.Number) int64 {
	value, _ := protowire.ConsumeVarint(m.last(field, protowire.VarintType))
	return int64(value)
}

// Bytes reads a bytes field. The result shares the message's memory.
func (m Message) Bytes(field protowire.Number) []byte {
	value, _ := protowire.ConsumeBytes(m.last(field, protowire.BytesType))
	return value
}

// Text reads a string field.
func (m Message) Text(field protowire.Number) string { return string(m.Bytes(field)) }

// Nested reads a message field.
func (m Message) Nested(field protowire.Number) Message { return Message{m.Bytes(field), m.err} }

// Each reads a repeated message field.
func (m Message) Each(field protowire.Number) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for encoded := range m.values(field, protowire.BytesType) {
			data, _ := protowire.ConsumeBytes(encoded)
			if !yield(Message{data, m.err}) {
				return
			}
		}
	}
}

func (m Message) last(field protowire.Number, kind protowire.Type) (encoded []byte) {
	for value := range m.values(field, kind) {
		encoded = value
	}
	return encoded
}

func (m Message) values(field protowire.Number, kind protowire.Type) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := m.data; len(rest) > 0; {
			number, found, n := protowire.ConsumeField(rest)
			if n < 0 {
				m.fail(n)
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			if number == field && found == kind && !yield(rest[tag:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func (m Message) fail(code int) {
	*m.err = fmt.Errorf("malformed message: %w", protowire.ParseError(code))
}
