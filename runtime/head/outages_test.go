package head

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestAFailedCallThatIsNotNeededAgainStopsBeingAProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &head{Config: Config{Logger: hclog.NewNullLogger()}, outages: map[string]*outage{}}
		for i, step := range []struct{ needed, out bool }{{true, true}, {false, true}, {true, true}, {false, true}, {false, false}} {
			h.attemptIf(step.needed, "cancelling", func() error { return errors.New("no answer") })
			if out := len(h.outages) > 0; out != step.out {
				t.Errorf("at step %d, an outage is %v", i, out)
			}
			time.Sleep(outageMemory * 2 / 3)
		}
	})
}
