package coordination

import "time"

// flush is a mark that a client puts in its stream, so that a call can wait for the graphs before it.
type flush struct {
	// expiry is nil until the mark has come.
	expiry  *time.Timer
	waiting line
}

func (s *Service) flush(uid name) *flush {
	if s.flushes[uid] == nil {
		s.flushes[uid] = &flush{}
	}
	return s.flushes[uid]
}

func (s *Service) noteFlush(uid name) {
	if f := s.flush(uid); f.expiry == nil {
		f.expiry = s.after(abandoned, func() { delete(s.flushes, uid) })
		f.waiting.serve()
	}
}

// awaitFlush leaves the mark, since an older client waits for it once for each of its datasets.
func (s *Service) awaitFlush(c Call) (any, error) {
	uid := c.Get("uid").Key()
	f := s.flush(uid)
	err := s.wait(c, &f.waiting, time.Time{}, func() bool { return f.expiry != nil })
	if f.expiry == nil && f.waiting.empty() {
		delete(s.flushes, uid)
	}
	return nil, err
}

// useFlush waits for the mark that a call names, if any, and forgets it.
func (s *Service) useFlush(c Call) error {
	uid := c.Get("uid")
	if !uid.Exists() {
		return nil
	}
	_, err := s.awaitFlush(c)
	if f := s.flushes[uid.Key()]; f != nil && f.expiry != nil {
		f.expiry.Stop()
		delete(s.flushes, uid.Key())
	}
	return err
}
