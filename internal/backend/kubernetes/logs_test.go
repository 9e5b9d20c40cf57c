package kubernetes

import (
	"strings"
	"testing"
)

func TestLogsGoOnPastALongLine(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	var got strings.Builder
	err := copyLines(&got, strings.NewReader(long+"\nlast"), "a | ")
	if want := "a | " + long + "\na | last\n"; err != nil || got.String() != want {
		t.Errorf("got %d of %d bytes, and %v", got.Len(), len(want), err)
	}
}
