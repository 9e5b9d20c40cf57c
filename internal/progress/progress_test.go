package progress

import (
	"io"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALongWaitSpeaksAndThenOfNewsOrAsAReminder(t *testing.T) {
	var said strings.Builder
	log.SetFlags(0)
	log.SetOutput(&said)
	synctest.Test(t, func(t *testing.T) {
		short := For("a moment")
		time.Sleep(2 * time.Second)
		short.End()

		long := For("the upload of %s", "a.zip")
		time.Sleep(4 * time.Second)
		content := long.Reading(io.NewSectionReader(strings.NewReader(strings.Repeat("x", 4096)), 0, 4096))
		if _, err := content.ReadAt(make([]byte, 1), 1024); err != nil {
			t.Fatal(err)
		}
		time.Sleep(40 * time.Second)
		long.Note("two\n  lines")
		time.Sleep(3 * time.Second)
		long.End()
		time.Sleep(time.Minute)
	})
	want := `Waiting for the upload of a.zip (3s)
Waiting for the upload of a.zip (6s): 1 KiB of 4 KiB
Waiting for the upload of a.zip (36s): 1 KiB of 4 KiB
Waiting for the upload of a.zip (45s): two lines
`
	if said.String() != want {
		t.Errorf("it said:\n%s", said.String())
	}
}
