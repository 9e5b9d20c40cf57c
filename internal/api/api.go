// Package api is the head's control API: its messages, and a client. It is
// read-only, apart from a replica's reports on itself.
package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The routes. The version in them changes when a message loses or redefines a field.
const (
	// StatusPath answers with a spec.Status that follows the specs as they are
	// stored now. With ?after=SEQUENCE it waits for a newer one.
	StatusPath = "/v1/status"
	// ReportPath takes a Report and answers with an Assignment.
	ReportPath = "/v1/report"
	// MetricsPath is for Prometheus, as a viewer or a client.
	MetricsPath = "/metrics"
	// DashboardPath has pages below it. They show tracebacks, so they are for clients alone.
	DashboardPath = "/dashboard/"
)

// Hold is the longest that the head keeps a request waiting for news. It is
// short enough that no proxy or NAT sees the connection idle.
const Hold = 5 * time.Second

// Answer ends a request with a value.
func Answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the caller has left
}

// Report is a replica's whole account of itself. The head answers at once if
// Orders is out of date, and otherwise when it has new ones.
type Report struct {
	// Sequence lets the head drop a report that a later one overtook.
	Sequence uint64 `json:"sequence"`
	Orders   Orders `json:"orders"`
	Renew    bool   `json:"renew,omitempty"`
	Evicted  bool   `json:"evicted,omitempty"`
	// Address is a port on which the replica listens for as long as it lives.
	Address string `json:"address,omitempty"`

	// Deaths are the latest of the DeathCount workers that died under this head.
	Deaths     []spec.Problem `json:"deaths,omitempty"`
	DeathCount int            `json:"death_count,omitempty"`
	// CrashLoop is set while a worker keeps dying.
	CrashLoop *spec.Problem `json:"crash_loop,omitempty"`
	// Fatal is why the replica is about to exit.
	Fatal *spec.Problem `json:"fatal,omitempty"`
}

// Orders is the part of an assignment that a replica must follow as it changes.
type Orders struct {
	// Epoch names one life of the head. Workers do not outlive it.
	Epoch string `json:"epoch"`
	// Hold forbids starting workers; Stop ends the replica.
	Hold         bool          `json:"hold,omitempty"`
	Stop         bool          `json:"stop,omitempty"`
	DeathTimeout time.Duration `json:"death_timeout"`
	DrainTimeout time.Duration `json:"drain_timeout"`
}

// Assignment is the head's answer to a report.
type Assignment struct {
	Orders Orders `json:"orders"`
	// Scheduler comes with each new epoch.
	Scheduler *Scheduler `json:"scheduler,omitempty"`
	// Credentials come when the report asked to renew.
	Credentials *pki.Bundle `json:"credentials,omitempty"`
}

// Scheduler is what workers must know to join a head.
type Scheduler struct {
	Engine   string        `json:"engine"`
	Address  string        `json:"address"`
	Software spec.Software `json:"software"`
	Versions spec.Versions `json:"versions"`
}
