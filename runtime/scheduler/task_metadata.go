//go:build unix

package scheduler

import (
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// metadataCollection is one use of get_task_metadata, which covers the keys that are submitted meanwhile.
type metadataCollection struct {
	awaited            map[wire.Key]bool
	metadata, outcomes wire.Entries
}

func (m *metadataCollection) take(key wire.Key, outcome state.Status, metadata wire.Value) {
	if !m.awaited[key] {
		return
	}
	delete(m.awaited, key)
	// Dask shows an empty dict as None.
	var shown wire.Value
	for range metadata.Fields() {
		shown = metadata.Detach()
		break
	}
	m.metadata = append(m.metadata, wire.Entry{Key: key, Value: shown})
	m.outcomes = append(m.outcomes, wire.Entry{Key: key, Value: outcome.String()})
}

func (s *server) awaitMetadata(submission wire.Value) {
	for _, collection := range s.collections {
		for _, key := range submission.Get("keys").Keys() {
			collection.awaited[key] = true
		}
	}
}

func (s *server) startTaskMetadata(c call) (any, error) {
	if s.collections == nil {
		s.collections = map[string]*metadataCollection{}
	}
	s.collections[c.Get("name").Text()] = &metadataCollection{awaited: map[wire.Key]bool{}}
	return nil, nil
}

func (s *server) stopTaskMetadata(c call) (any, error) {
	name := c.Get("name").Text()
	collection := s.collections[name]
	if collection == nil {
		return nil, wire.Raise("ValueError", "Expected to find exactly one CollectTaskMetaDataPlugin with name %s but found 0.", name)
	}
	delete(s.collections, name)
	// No worker has told of those whose inputs failed.
	for key := range collection.awaited {
		if t := s.state.Task(key); t != nil && t.Status() == state.Erred {
			collection.take(key, state.Erred, wire.Value{})
		}
	}
	return wire.Map{"metadata": collection.metadata, "state": collection.outcomes}, nil
}
