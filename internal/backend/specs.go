package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// HeadKey is the record that only the head writes: sizes, backoff and its port.
const HeadKey = "head"

// Key is where a spec is stored.
func Key(id spec.ID) string {
	if id.Kind == spec.KindCluster {
		return string(id.Kind)
	}
	return string(id.Kind) + "." + id.Pool
}

// Stored is one spec as it was found. The zero value is an absent one.
type Stored[T any] struct {
	// Spec is nil if the record is absent or cannot be read.
	Spec    *T
	Version string
	// Damage says why the record cannot be read.
	Damage *spec.Problem
}

// Exists is true of a damaged record too.
func (s Stored[T]) Exists() bool { return s.Version != "" }

// Specs is all that is stored of one cluster.
type Specs struct {
	Cluster     Stored[spec.Cluster]
	Pools       map[string]Stored[spec.Pool]
	Autoscalers map[string]Stored[spec.Autoscaler]
	Head        Record
	// Empty means that the cluster does not exist at all.
	Empty bool
}

// LoadSpecs reads a whole cluster in one call. One damaged record does not hide the others.
func LoadSpecs(ctx context.Context, store Store) (*Specs, error) {
	records, err := store.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the stored specs: %w", err)
	}
	specs := &Specs{
		Pools: map[string]Stored[spec.Pool]{}, Autoscalers: map[string]Stored[spec.Autoscaler]{},
		Head: records[HeadKey], Empty: len(records) == 0,
	}
	for key, record := range records {
		kind, pool, _ := strings.Cut(key, ".")
		switch {
		case key == string(spec.KindCluster):
			specs.Cluster = decode[spec.Cluster](record, store.Locate(key), "")
		case spec.CheckName(pool) != nil:
		case kind == string(spec.KindPool):
			stored := decode[spec.Pool](record, store.Locate(key), pool)
			if stored.Spec != nil && stored.Spec.Name != pool {
				stored.Damage = damage(store.Locate(key), pool, fmt.Errorf("its name is %q", stored.Spec.Name))
				stored.Spec = nil
			}
			specs.Pools[pool] = stored
		case kind == string(spec.KindAutoscaler):
			specs.Autoscalers[pool] = decode[spec.Autoscaler](record, store.Locate(key), pool)
		}
	}
	return specs, nil
}

func decode[T any](record Record, location, pool string) Stored[T] {
	value := new(T)
	if err := spec.Decode(record.Data, any(value).(spec.Spec)); err != nil {
		return Stored[T]{Version: record.Version, Damage: damage(location, pool, err)}
	}
	return Stored[T]{Spec: value, Version: record.Version}
}

func damage(location, pool string, cause error) *spec.Problem {
	problem := spec.Problem{Code: spec.SpecDamaged, Pool: pool, Message: fmt.Sprintf("%s cannot be read: %v", location, cause)}
	if errors.Is(cause, spec.ErrNewerFormat) {
		problem.Code = spec.SpecTooNew
	}
	return new(problem.Rated(spec.Failure))
}

// Found is a Stored of any kind.
type Found struct {
	Spec    spec.Spec
	Version string
	Damage  *spec.Problem
}

// Find returns the record that an id names.
func (s *Specs) Find(id spec.ID) Found {
	switch id.Kind {
	case spec.KindPool:
		return found(s.Pools[id.Pool])
	case spec.KindAutoscaler:
		return found(s.Autoscalers[id.Pool])
	default:
		return found(s.Cluster)
	}
}

func found[T any](stored Stored[T]) Found {
	f := Found{Version: stored.Version, Damage: stored.Damage}
	if stored.Spec != nil {
		f.Spec = any(stored.Spec).(spec.Spec)
	}
	return f
}
