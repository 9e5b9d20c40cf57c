//go:build unix

package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/control"
)

func TestOnlyWorkersThatStayAreToldOfThoseThatLeave(t *testing.T) {
	s := newScene(t)
	stayer, first, second := s.simWorker(faults{deaf: true}), s.simWorker(faults{deaf: true}), s.simWorker(faults{deaf: true})
	// toldOf reads a worker's stream until it has been told of some number, or is closed.
	toldOf := func(w *simWorker, most int) (gone []string) {
		_ = w.stream.SetReadDeadline(time.Now().Add(testPatience))
		for len(gone) < most {
			for message := range must(w.stream.Receive()).Items() {
				switch message.Get("op").Text() {
				case "remove-worker":
					gone = append(gone, message.Get("worker").Text())
				case "close":
					return gone
				}
			}
		}
		return gone
	}

	s.server.Drain([]control.Drain{{Workers: []string{first.address}}, {Workers: []string{second.address}}})
	if got, want := toldOf(stayer, 2), []string{first.address, second.address}; !slices.Equal(got, want) {
		t.Errorf("the one that stays was told of %v, want %v", got, want)
	}
	if got := toldOf(second, 1); len(got) > 0 {
		t.Errorf("one that left was told of %v", got)
	}

	crashed := s.simWorker(faults{})
	_ = crashed.stream.Close()
	if got := toldOf(stayer, 1); !slices.Equal(got, []string{crashed.address}) {
		t.Errorf("the one that stays was told of %v, want %s", got, crashed.address)
	}
}
