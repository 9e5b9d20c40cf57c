// Package progress says what a long wait is for, through the standard logger.
// That is Terraform's log in the provider, and standard error in daskctl.
package progress

import (
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// A wait shorter than interval says nothing. A longer one speaks when it has news, and at least once in each reminder.
const (
	interval = 3 * time.Second
	reminder = 30 * time.Second
)

// Wait is one that goes on. It is safe for concurrent use.
type Wait struct {
	note atomic.Value
	// End may be called more than once.
	End func()
}

// For starts a wait, which the caller must end. Its text follows "Waiting for".
func For(format string, args ...any) *Wait {
	ended := make(chan struct{})
	w := &Wait{End: sync.OnceFunc(func() { close(ended) })}
	w.note.Store("")
	go w.report(fmt.Sprintf(format, args...), ended)
	return w
}

// Note says how it stands now.
func (w *Wait) Note(format string, args ...any) {
	w.note.Store(": " + strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
}

// Moved notes how far a transfer is.
func (w *Wait) Moved(done, total int64) {
	w.Note("%s of %s", spec.FormatBytes(done), spec.FormatBytes(total))
}

// Reading notes how far into content each read goes.
func (w *Wait) Reading(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(notedReader{content, w}, 0, content.Size())
}

type notedReader struct {
	*io.SectionReader
	wait *Wait
}

func (r notedReader) ReadAt(into []byte, offset int64) (int, error) {
	r.wait.Moved(offset, r.Size())
	return r.SectionReader.ReadAt(into, offset)
}

func (w *Wait) report(what string, ended <-chan struct{}) {
	began, ticker := time.Now(), time.NewTicker(interval)
	defer ticker.Stop()
	var said any
	for saidAt := began; ; {
		select {
		case <-ended:
			return
		case now := <-ticker.C:
			if note := w.note.Load(); note != said || now.Sub(saidAt) >= reminder {
				log.Printf("Waiting for %s (%s)%s", what, now.Sub(began).Round(time.Second), note)
				said, saidAt = note, now
			}
		}
	}
}
