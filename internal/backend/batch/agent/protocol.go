// Package agent carries a site's calls to `daskd agent` on a login node. All of
// them, tunnels too, share one pipe: many sites forbid TCP forwarding, and
// limit the sessions of a connection.
//
// A cluster's agent is its own daskd, which may be of an earlier release than
// the caller. Messages may therefore gain fields, but never lose or redefine one.
package agent

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Op is what a request asks for: the method of that name of a site or its store.
type Op string

// The operations.
const (
	Prepare       Op = "prepare"
	List          Op = "list"
	Put           Op = "put"
	Delete        Op = "delete"
	Secret        Op = "secret"
	PutSecret     Op = "put-secret"
	Head          Op = "head"
	StartHead     Op = "start-head"
	CheckHead     Op = "check-head"
	CheckPool     Op = "check-pool"
	DialHead      Op = "dial-head"
	DialScheduler Op = "dial-scheduler"
	Logs          Op = "logs"
	Sweep         Op = "sweep"
	Destroy       Op = "destroy"
)

// Request starts a stream. Op says which fields are set.
type Request struct {
	Op Op `json:"op"`
	// Name is that of a record, a secret or a pool.
	Name    string           `json:"name,omitempty"`
	Version string           `json:"version,omitempty"`
	Data    []byte           `json:"data,omitempty"`
	Cluster *spec.Cluster    `json:"cluster,omitempty"`
	Pool    *spec.Pool       `json:"pool,omitempty"`
	ID      spec.ID          `json:"id,omitzero"`
	Query   backend.LogQuery `json:"query,omitzero"`
}

// Reply answers a request. After that of a dial, the stream is the connection.
type Reply struct {
	Records map[string]backend.Record `json:"records,omitempty"`
	Version string                    `json:"version,omitempty"`
	Data    []byte                    `json:"data,omitempty"`
	Head    backend.Head              `json:"head,omitzero"`
	// More marks a part of a log, which another reply follows.
	More  bool     `json:"more,omitempty"`
	Error *failure `json:"error,omitempty"`
}

// failure is an error that keeps, on its way, what callers tell errors apart by.
type failure struct {
	Message string        `json:"message"`
	Kind    string        `json:"kind,omitempty"`
	Problem *spec.Problem `json:"problem,omitempty"`
}

var kinds = map[string]error{"not-found": backend.ErrNotFound, "conflict": backend.ErrConflict}

func newFailure(err error) *failure {
	f := &failure{Message: err.Error()}
	if problem, ok := errors.AsType[spec.Problem](err); ok {
		f.Problem = &problem
	}
	for kind, known := range kinds {
		if errors.Is(err, known) {
			f.Kind = kind
		}
	}
	return f
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Unwrap() error {
	if f.Problem != nil {
		return *f.Problem
	}
	return kinds[f.Kind]
}

// send writes no newline after a message, which would become part of a connection.
func send(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// stream is one call.
type stream struct {
	net.Conn
	rest io.Reader
}

func (s stream) Read(data []byte) (int, error) { return s.rest.Read(data) }

// Close ends reading too, which yamux's own would leave waiting for the other side.
func (s stream) Close() error { return errors.Join(s.Conn.Close(), s.SetDeadline(time.Now())) }

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// ssh keeps the connection alive. A ping could wait behind a large result on a slow link.
	config.EnableKeepAlive, config.ConnectionWriteTimeout = false, 5*time.Minute
	config.MaxStreamWindowSize, config.LogOutput = 4<<20, io.Discard
	return config
}
