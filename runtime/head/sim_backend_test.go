//go:build unix

package head_test

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

// store is in memory. Each record has one writer, so there is no conflict to find.
type store struct {
	backend.Store

	mu      sync.Mutex
	records map[string]backend.Record
	secrets map[string][]byte
	writes  int
}

func newStore() *store {
	return &store{records: map[string]backend.Record{}, secrets: map[string][]byte{}}
}

func (s *store) apply(id spec.ID, applied spec.Spec) {
	rig.Must(s.Put(context.Background(), backend.Key(id), rig.Must(spec.Encode(applied)), ""))
}

func (s *store) Locate(key string) string { return key }

func (s *store) List(context.Context) (map[string]backend.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.records), nil
}

func (s *store) Put(_ context.Context, key string, data []byte, _ string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	s.records[key] = backend.Record{Data: data, Version: strconv.Itoa(s.writes)}
	return s.records[key].Version, nil
}

func (s *store) Secret(_ context.Context, name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secrets[name] == nil {
		return nil, backend.ErrNotFound
	}
	return s.secrets[name], nil
}

func (s *store) PutSecret(_ context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets[name] = data
	return nil
}

// seat passes on the address of the control API.
type seat chan string

func (seat) Addresses() backend.Addresses {
	return backend.Addresses{Control: rig.Loopback + ":0", Hosts: []string{rig.Loopback}}
}

func (s seat) Announce(address string) error {
	s <- address
	return nil
}

func (seat) Leased() (bool, error) { return true, nil }

// launcher writes each launch to a fleet in another process, and lists what that says of them.
type launcher struct {
	launches *json.Encoder
	changed  chan struct{}

	mu       sync.Mutex
	replicas map[string]backend.Replica
}

func newLauncher(launches io.Writer, news io.Reader) *launcher {
	l := &launcher{launches: json.NewEncoder(launches), changed: make(chan struct{}, 1), replicas: map[string]backend.Replica{}}
	go func() {
		var r backend.Replica
		for decoder := json.NewDecoder(news); decoder.Decode(&r) == nil; {
			l.note(r)
		}
	}()
	return l
}

func listed(launch backend.Launch, phase spec.Phase) backend.Replica {
	return backend.Replica{Name: launch.Name, Pool: launch.Pool.Name, Revision: launch.Revision, Processes: launch.Pool.Processes, Phase: phase}
}

func (l *launcher) note(r backend.Replica) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replicas[r.Name] = r
	wait.Signal(l.changed)
}

func (l *launcher) Start(_ context.Context, launches []backend.Launch) error {
	for _, launch := range launches {
		l.note(listed(launch, spec.Queued))
	}
	return l.launches.Encode(launches)
}

func (l *launcher) List(context.Context) ([]backend.Replica, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	replicas := make([]backend.Replica, 0, len(l.replicas))
	for _, name := range slices.Sorted(maps.Keys(l.replicas)) {
		replicas = append(replicas, l.replicas[name])
	}
	return replicas, nil
}

func (l *launcher) Forget(_ context.Context, names []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		delete(l.replicas, name)
	}
	return nil
}

// Cancel has nothing to do, since each replica ends when the head tells it to.
func (l *launcher) Cancel(context.Context, []string) error { return nil }
func (l *launcher) Tail(context.Context, string) string    { return "" }
func (l *launcher) Changed() <-chan struct{}               { return l.changed }
