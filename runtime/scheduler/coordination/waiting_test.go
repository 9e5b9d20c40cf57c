package coordination

import (
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const hungUp = "context canceled"

func TestAnEventWakesItsWaitersThoughItIsClearedAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		waiters := []*caller{w.start("event_wait", "timeout", 1), w.start("event_wait"), w.start("event_wait")}
		time.Sleep(2 * time.Second)
		w.locked(func() {
			_, _ = w.setEvent(Call{Value: message(nil)})
			_, _ = w.clearEvent(Call{Value: message(nil)})
		})
		w.expect(waiters, "False", "True", "True")
		w.call("False", "event_is_set")
	})
}

func TestLeasesGoInOrderToCallersThatStillWait(t *testing.T) {
	inWorld(t, func(w *world) {
		w.call("None", "semaphore_register", "max_leases", 1)
		var callers []*caller
		for id := range 4 {
			callers = append(callers, w.start("semaphore_acquire", "lease_id", id))
		}
		callers[1].hangUp()
		w.call("None", "semaphore_release", "lease_id", 0)
		w.expect(callers, "True", hungUp, "True", waiting)
		w.call("True", "semaphore_acquire", "lease_id", 2)
		w.call("None", "semaphore_release", "lease_id", 2)
		w.expect(callers[3:], "True")
		w.call("None", "semaphore_close")
	})
}

// waitBehindALease gives "first" the only lease, for 30 s, and returns the caller that is next.
func (w *world) waitBehindALease() []*caller {
	w.call("None", "semaphore_register", "max_leases", 1, "lease_timeout", 30)
	w.call("True", "semaphore_acquire", "lease_id", "first")
	return []*caller{w.start("semaphore_acquire", "lease_id", "next")}
}

func TestALeaseExpiresUnlessItIsRefreshed(t *testing.T) {
	inWorld(t, func(w *world) {
		next := w.waitBehindALease()
		time.Sleep(20 * time.Second)
		w.call("None", "semaphore_refresh_leases", "lease_ids", []string{"first"})
		time.Sleep(35 * time.Second)
		w.expect(next, waiting)
		time.Sleep(time.Second)
		w.expect(next, "True")
		w.call("None", "semaphore_refresh_leases", "lease_ids", []string{"first"})
		w.call("2", "semaphore_value")
		w.call("None", "semaphore_close")
	})
}

func TestALeaseIsKeptIfItsRefreshIsReadOnlyAfterItsTimeout(t *testing.T) {
	inWorld(t, func(w *world) {
		next := w.waitBehindALease()
		// A scheduler that wakes runs its timers before it reads its sockets.
		time.Sleep(30 * time.Second)
		w.expect(next, waiting)
		w.call("None", "semaphore_refresh_leases", "lease_ids", []string{"first"})
		time.Sleep(30 * time.Second)
		w.expect(next, waiting)
		next[0].hangUp()
		w.call("None", "semaphore_close")
	})
}

func TestAMultiLockThatGivesUpFreesWhatItHad(t *testing.T) {
	inWorld(t, func(w *world) {
		acquire := func(id string, needed int, locks ...string) *caller {
			return w.start("multi_lock_acquire", "id", id, "locks", locks, "num_locks", needed)
		}
		callers := []*caller{acquire("a", 1, "a"), acquire("both", 2, "a", "b"), acquire("either", 1, "a", "b"), acquire("a", 1, "a")}
		w.expect(callers, "True", waiting, waiting, waiting)
		callers[1].hangUp()
		w.expect(callers, "True", hungUp, "True", waiting)
		w.call("None", "multi_lock_release", "id", "either")
		w.call("None", "multi_lock_release", "id", "a")
		w.expect(callers[3:], "True")
		w.call("None", "multi_lock_release", "id", "a")
	})
}

func TestAGetterThatHangsUpLosesNoItem(t *testing.T) {
	inWorld(t, func(w *world) {
		w.call("None", "queue_create", "maxsize", 1)
		getters := []*caller{w.start("queue_get"), w.start("queue_get", "batch", 3), w.start("queue_get")}
		getters[0].hangUp()
		w.call("None", "queue_put", "data", 1)
		w.call("None", "queue_put", "data", 2)
		getters[1].hangUp()
		w.expect(getters, hungUp, hungUp, "1")

		putters := []*caller{w.start("queue_put", "data", 3), w.start("queue_put", "data", 4)}
		putters[0].hangUp()
		w.call("2", "queue_get")
		w.expect(putters, hungUp, "None")
		w.call("4", "queue_get")
		w.stream("queue_release")
	})
}

func TestTimeoutsMayBeSpelledOut(t *testing.T) {
	for text, want := range map[string]float64{"30 s": 30, "1.5": 1.5, "2 Minutes": 120, "h": 3600, "500ms": 0.5, "1e3 s": 1000} {
		if got, err := wire.Encode(text).Seconds(); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"3 fortnights", "1..2 s"} {
		if got, err := wire.Encode(text).Seconds(); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
