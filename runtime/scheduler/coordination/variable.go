package coordination

import "github.com/daskform/terraform-provider-dask/runtime/wire"

// variable exists only while it has a value or is waited for.
type variable struct {
	value   *item
	waiting line
}

func variableOwner(n name) string { return "variable-" + str(n) }

func (s *Service) variable(n name) *variable {
	if s.variables[n] == nil {
		s.variables[n] = &variable{}
	}
	return s.variables[n]
}

func (s *Service) tidyVariable(n name) {
	if v := s.variables[n]; v != nil && v.value == nil && v.waiting.empty() {
		delete(s.variables, n)
	}
}

func (s *Service) assign(n name, value *item) {
	v := s.variable(n)
	if v.value != nil {
		s.discard(variableOwner(n), *v.value)
	}
	v.value = value
	v.waiting.serve()
	s.tidyVariable(n)
}

func (s *Service) setVariable(c Call) (any, error) {
	deadline, err := c.spelledDeadline()
	if err != nil {
		return nil, err
	}
	it, err := s.receive(c, variableOwner(c.name()), deadline)
	if err == nil {
		s.assign(c.name(), &it)
	}
	return nil, err
}

func (s *Service) getVariable(c Call) (any, error) {
	n := c.name()
	v := s.variable(n)
	defer s.tidyVariable(n)
	var record wire.Map
	err := s.wait(c, &v.waiting, c.deadline(), func() bool {
		if v.value != nil {
			record = s.handOver(variableOwner(n), *v.value)
			// The client only sends this back, and handovers are counted without it.
			record["token"] = ""
		}
		return v.value != nil
	})
	return record, err
}

func (s *Service) deleteVariable(n name) {
	s.assign(n, nil)
	s.host.Removed(variableOwner(n))
}
