package coordination

import (
	"errors"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// metadata is a nested dict. An entry that is named for a task goes when the task is forgotten.
type metadata struct {
	root tree
	// tasks are those that entries were last seen to be named for. They are only compared.
	tasks map[name]*state.Task
}

// ClearMetadata is for a restart.
func (s *Service) ClearMetadata() { s.metadata = metadata{} }

// ReviewMetadata drops the entries of tasks that have been forgotten.
func (s *Service) ReviewMetadata() {
	for key := range s.metadata.root.children {
		s.reviewEntry(key)
	}
}

// Releasing is told of keys before a client releases them, since their tasks may have come after their entries.
func (s *Service) Releasing(keys []wire.Key) {
	for _, key := range keys {
		s.reviewEntry(key)
	}
}

func (s *Service) reviewEntry(key name) {
	m := &s.metadata
	if m.root.children[key] == nil {
		return
	}
	switch seen, current := m.tasks[key], s.host.State.Task(key); {
	case seen == current:
	case seen != nil:
		delete(m.root.children, key)
		delete(m.tasks, key)
	case m.tasks == nil:
		m.tasks = map[name]*state.Task{key: current}
	default:
		m.tasks[key] = current
	}
}

func (s *Service) setMetadata(c Call) (any, error) {
	path := c.Get("keys").Keys()
	if len(path) == 0 {
		return nil, errNoSuchIndex
	}
	s.reviewEntry(path[0])
	s.metadata.root.set(path, c.Get("value"))
	s.reviewEntry(path[0])
	return nil, nil
}

func (s *Service) getMetadata(c Call) (any, error) {
	path, found := c.Get("keys").Keys(), &s.metadata.root
	if found.open(); len(path) == 0 {
		s.ReviewMetadata()
	} else {
		s.reviewEntry(path[0])
	}
	for _, key := range path {
		var err error
		if found, err = found.index(key); err == nil {
			continue
		}
		if raised, _ := errors.AsType[wire.Exception](err); raised.Class == "KeyError" && isDefault(c.Get("default")) {
			return c.Get("default"), nil
		}
		return nil, err
	}
	return found.whole(), nil
}

// isDefault is false of dask.typing.no_default, which a client sends when it was given none.
func isDefault(v wire.Value) bool {
	return v.Exists() && (!v.Get("__Enum__").Exists() || v.Get("name").Text() != "no_default")
}
