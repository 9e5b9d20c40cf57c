package wire

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// largeFrame asks for huge pages, as NumPy does: faulting in small ones costs more than decrypting them.
func largeFrame(length uint64) []byte {
	frame := make([]byte, length)
	if length >= 4<<20 {
		toPage := -uintptr(unsafe.Pointer(&frame[0])) % uintptr(os.Getpagesize())
		_ = unix.Madvise(frame[toPage:], unix.MADV_HUGEPAGE) // it is only advice
	}
	return frame
}
