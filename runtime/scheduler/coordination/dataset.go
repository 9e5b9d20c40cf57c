package coordination

import (
	"cmp"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

type dataset struct {
	data wire.Value
	keys []wire.Key
}

func datasetOwner(n name) string { return "published-" + str(n) }

// namesOne is true of an older client's call, which has a name where a newer one has names.
func (c Call) namesOne() bool { return !c.Get("names").Exists() }

func (c Call) names() []name {
	if c.namesOne() {
		return []name{c.name()}
	}
	return c.Get("names").Keys()
}

func (s *Service) publish(c Call) (any, error) {
	if err := s.useFlush(c); err != nil {
		return nil, err
	}
	override := c.Get("override").Bool()
	if c.namesOne() {
		return wire.Map{"status": "OK", "name": c.name()}, s.addDataset(c.name(), c.Get("keys"), c.Get("data"), override)
	}
	keys, data := c.Get("keys").List(), c.Get("data").List()
	for _, n := range c.names() {
		if err := s.addDataset(n, keys.Next(), data.Next(), override); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (s *Service) addDataset(n name, keys, data wire.Value, override bool) error {
	old, exists := s.datasets[n]
	if exists && !override {
		return wire.Raise("KeyError", "Dataset %s already exists", str(n))
	}
	s.datasets[n] = dataset{data.Detach(), keys.Keys()}
	s.hold(datasetOwner(n), s.datasets[n].keys...)
	s.letGo(datasetOwner(n), old.keys...)
	return nil
}

func (s *Service) unpublish(c Call) (any, error) {
	if err := s.useFlush(c); err != nil {
		return nil, err
	}
	for _, n := range c.names() {
		s.letGo(datasetOwner(n), s.datasets[n].keys...)
		delete(s.datasets, n)
	}
	return nil, nil
}

func (s *Service) getDatasets(c Call) (any, error) {
	names := c.names()
	found := make([]any, len(names))
	for i, n := range names {
		if d, exists := s.datasets[n]; exists {
			found[i] = wire.Map{"data": d.data, "keys": d.keys}
		}
	}
	if c.namesOne() {
		return found[0], nil
	}
	return found, nil
}

func (s *Service) listDatasets(Call) (any, error) {
	return slices.SortedFunc(maps.Keys(s.datasets), func(a, b name) int {
		return cmp.Or(cmp.Compare(str(a), str(b)), cmp.Compare(a, b))
	}), nil
}
