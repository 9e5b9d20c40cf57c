package coordination

// event exists only while it is set or waited for.
type event struct {
	set     bool
	waiting line
}

func (s *Service) event(n name) *event {
	if s.events[n] == nil {
		s.events[n] = &event{}
	}
	return s.events[n]
}

func (s *Service) tidyEvent(n name) {
	if e := s.events[n]; e != nil && !e.set && e.waiting.empty() {
		delete(s.events, n)
	}
}

func (s *Service) awaitEvent(c Call) (any, error) {
	e := s.event(c.name())
	defer s.tidyEvent(c.name())
	return inTime(s.wait(c, &e.waiting, c.deadline(), func() bool { return e.set }))
}

func (s *Service) setEvent(c Call) (any, error) {
	e := s.event(c.name())
	e.set = true
	e.waiting.serve()
	return nil, nil
}

func (s *Service) clearEvent(c Call) (any, error) {
	s.event(c.name()).set = false
	s.tidyEvent(c.name())
	return nil, nil
}

func (s *Service) eventIsSet(c Call) (any, error) {
	e := s.events[c.name()]
	return e != nil && e.set, nil
}
