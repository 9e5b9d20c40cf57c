package head

import "time"

// outageMemory is how long a failed call still counts once there is no more need of it.
const outageMemory = time.Minute

// outage is the latest failure of one kind of backend call.
type outage struct {
	error
	at time.Time
}

// attempt records how a backend call went, and reports whether it worked. A
// failure shows as a problem until the same call works again.
func (h *head) attempt(purpose string, err error) bool {
	if err == nil {
		delete(h.outages, purpose)
		return true
	}
	if h.outages[purpose] == nil {
		h.Logger.Error(purpose+" failed", "error", err)
	}
	h.outages[purpose] = &outage{err, time.Now()}
	return false
}

// attemptIf is for a call that may never be needed again, and so may never get to end its outage.
func (h *head) attemptIf(needed bool, purpose string, call func() error) {
	if needed {
		h.attempt(purpose, call())
	} else if last := h.outages[purpose]; last != nil && time.Since(last.at) > outageMemory {
		delete(h.outages, purpose)
	}
}
