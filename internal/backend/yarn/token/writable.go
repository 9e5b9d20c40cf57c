package token

import (
	"bytes"
	"errors"
	"math/bits"
)

var errTruncated = errors.New("it is cut short or malformed")

// writableReader reads Hadoop's Writable encoding. After the first error every
// read gives zero.
type writableReader struct {
	rest []byte
	err  error
}

func (r *writableReader) take(n int64) []byte {
	if r.err != nil || n < 0 || n > int64(len(r.rest)) {
		r.err = errTruncated
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads a VLong: one byte from -112 up is the value itself, and a lower
// one gives the sign and the count of big-endian bytes that follow.
func (r *writableReader) number() int64 {
	head := r.take(1)
	if r.err != nil {
		return 0
	}
	first := int64(int8(head[0]))
	if first >= -112 {
		return first
	}
	size, sign := -112-first, int64(0)
	if size > 8 {
		size, sign = size-8, -1
	}
	var value int64
	for _, b := range r.take(size) {
		value = value<<8 | int64(b)
	}
	return value ^ sign
}

// count reads how many entries follow, each of at least one byte.
func (r *writableReader) count() int64 {
	n := r.number()
	if n < 0 || n > int64(len(r.rest)) {
		r.err = errTruncated
		return 0
	}
	return n
}

func (r *writableReader) bytes() []byte { return bytes.Clone(r.take(r.number())) }

func (r *writableReader) text() string { return string(r.take(r.number())) }

func (r *writableReader) token() Token {
	return Token{Identifier: r.bytes(), Password: r.bytes(), Kind: r.text(), Service: r.text()}
}

func appendCount(b []byte, n int) []byte {
	if n <= 127 {
		return append(b, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	b = append(b, byte(-112-size))
	for i := size - 1; i >= 0; i-- {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}

func appendSized[T string | []byte](b []byte, value T) []byte {
	return append(appendCount(b, len(value)), value...)
}

func appendToken(b []byte, t Token) []byte {
	b = appendSized(appendSized(b, t.Identifier), t.Password)
	return appendSized(appendSized(b, t.Kind), t.Service)
}
