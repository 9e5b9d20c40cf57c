//go:build !linux

package wire

func largeFrame(length uint64) []byte { return make([]byte, length) }
