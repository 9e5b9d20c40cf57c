package wire

import (
	"runtime/debug"
	"runtime/metrics"
)

// worthReclaiming is the size of a call from which its memory is given back at once.
const worthReclaiming = 16 << 20

// reclaim follows a call. Go would keep what a scatter or gather took for minutes, while workers on the
// same machine need it. A collection costs in proportion to the pointers in the heap, so it must free more than those take.
func reclaim(bytes int) {
	if bytes < worthReclaiming {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	if metrics.Read(scanned); uint64(bytes) > scanned[0].Value.Uint64() {
		go debug.FreeOSMemory()
	}
}

func bytesIn(frames [][]byte) (bytes int) {
	for _, frame := range frames {
		bytes += len(frame)
	}
	return bytes
}
