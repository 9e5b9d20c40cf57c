package gke

import "time"

// NewImpatient is New with pauses short enough for tests.
func NewImpatient(config Config) *Host {
	host := New(config)
	host.firstPause = time.Millisecond
	return host
}

// AgeReading makes the last reading of the cluster as old as one of an earlier plan.
func (h *Host) AgeReading() { h.lastReadAt = h.lastReadAt.Add(-planAge) }
