package wire

import (
	"errors"
	"fmt"
)

// The kinds of msgpack value that have parts.
const (
	scalar = iota
	array
	mapping
)

var errCutShort = errors.New("a message's msgpack is cut short or malformed")

// format says, of one leading byte, how long the value's header is.
type format struct {
	// header counts the leading byte, and any fixed payload. It is 0 for the byte that msgpack never uses.
	header uint8
	// width is that of the count which follows the leading byte.
	width uint8
	// count is the one within the leading byte.
	count uint8
	kind  uint8
}

var formats = func() (all [256]format) {
	for lead := range all {
		switch {
		case lead < 0x80 || lead >= 0xe0 || lead == 0xc0 || lead == 0xc2 || lead == 0xc3:
			all[lead] = format{header: 1}
		case lead < 0x90:
			all[lead] = format{header: 1, count: uint8(lead & 0x0f), kind: mapping}
		case lead < 0xa0:
			all[lead] = format{header: 1, count: uint8(lead & 0x0f), kind: array}
		case lead < 0xc0:
			all[lead] = format{header: 1, count: uint8(lead & 0x1f)}
		}
	}
	for i, width := range []uint8{1, 2, 4} {
		all[0xc4+i], all[0xd9+i] = format{header: 1 + width, width: width}, format{header: 1 + width, width: width}
		all[0xc7+i] = format{header: 2 + width, width: width}
	}
	for i, size := range []uint8{1, 2, 4, 8} {
		all[0xcc+i], all[0xd0+i] = format{header: 1 + size}, format{header: 1 + size}
	}
	for i, size := range []uint8{1, 2, 4, 8, 16} {
		all[0xd4+i] = format{header: 2 + size}
	}
	all[0xca], all[0xcb] = format{header: 5}, format{header: 9}
	all[0xdc], all[0xdd] = format{header: 3, width: 2, kind: array}, format{header: 5, width: 4, kind: array}
	all[0xde], all[0xdf] = format{header: 3, width: 2, kind: mapping}, format{header: 5, width: 4, kind: mapping}
	return all
}()

// plainSizes has the size of each value that has no parts and whose leading byte says its length, and otherwise 0. Most are such.
var plainSizes = func() (all [256]uint8) {
	for lead, f := range formats {
		if f.kind == scalar && f.width == 0 {
			all[lead] = f.header + f.count
		}
	}
	return all
}()

// open reads the header at the start of data, which must hold it. It returns how
// many bytes the value takes without its parts, and how many parts follow.
func open(data []byte) (size, parts int) {
	f := formats[data[0]]
	count := int(f.count)
	for i := range int(f.width) {
		count = count<<8 | int(data[1+i])
	}
	if f.kind == scalar {
		return int(f.header) + count, 0
	}
	return int(f.header), count * int(f.kind)
}

// measure returns the length of the first value of data that passed check.
// It is the scheduler's innermost loop, and unlike msgp.Skip it neither recurses nor checks again.
func measure(data []byte) (length int) {
	for left := 1; left > 0; left-- {
		if size := plainSizes[data[length]]; size > 0 {
			length += int(size)
			continue
		}
		size, parts := open(data[length:])
		length, left = length+size, left+parts
	}
	return length
}

// check accepts exactly one whole value.
func check(data []byte) error {
	// left counts the unread parts of the innermost array or map, and outer those of the ones around it.
	left, outer := 1, make([]int, 0, 16)
	for at := 0; ; left-- {
		for left == 0 && len(outer) > 0 {
			left, outer = outer[len(outer)-1], outer[:len(outer)-1]
		}
		if left == 0 && at == len(data) {
			return nil
		} else if left == 0 || at >= len(data) {
			return errCutShort
		}
		if size := plainSizes[data[at]]; size > 0 {
			at += int(size)
			continue
		}
		if header := int(formats[data[at]].header); header == 0 || at+header > len(data) {
			return errCutShort
		}
		size, parts := open(data[at:])
		if at += size; parts > 0 {
			if left, outer = parts+1, append(outer, left-1); len(outer) > MaxNesting {
				return fmt.Errorf("%w: it is nested more than %d deep", ErrLimit, MaxNesting)
			}
		}
	}
}
