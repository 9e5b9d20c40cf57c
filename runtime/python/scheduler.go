//go:build unix

package python

import (
	"context"
	"maps"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// scheduler is one at the other end of a link: stock Dask's, or any that Relay runs.
type scheduler struct {
	link  *Link
	info  engine.Info
	loads chan control.Load
	err   error

	// unsent holds the latest message of each kind. A scheduler that is busy
	// with a large graph does not read, and the head must not wait for it.
	mu     sync.Mutex
	unsent map[string]Fields
	posted chan struct{}

	closed    chan struct{}
	closeOnce sync.Once
}

// attachScheduler starts the scheduler in the Python at the other end of a
// link. dir is a private folder there, and explain says why that Python ended.
func attachScheduler(
	ctx context.Context, link *Link, dir string, config engine.SchedulerConfig, explain func(error) error,
) (engine.Scheduler, error) {
	defer context.AfterFunc(ctx, link.Close)()
	versions, err := link.Greet(config.Software.Config)
	if err == nil {
		err = link.Send("start", Fields{
			"directory": dir, "hosts": config.Hosts, "port": config.Port, "port_is_fixed": config.PortIsFixed,
			"credentials": config.Credentials,
		})
	}
	var listening Message
	if err == nil {
		listening, err = link.Expect()
	}
	if err != nil {
		return nil, explain(err)
	}
	listening.Versions = versions
	return newScheduler(link, listening, config.Watch, explain), nil
}

func newScheduler(link *Link, listening Message, watch func(engine.Activity), explain func(error) error) *scheduler {
	s := &scheduler{
		link: link, info: engine.Info{Address: listening.Address, Port: listening.Port, Versions: listening.Versions, PagesPort: listening.PagesPort},
		loads: make(chan control.Load), unsent: map[string]Fields{}, posted: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go s.sendPosted()
	go func() {
		defer close(s.loads)
		s.err = explain(s.receive(watch))
	}()
	return s
}

func (s *scheduler) receive(watch func(engine.Activity)) error {
	for {
		message, err := s.link.Expect()
		if err != nil {
			return err
		}
		if message.Op == "load" {
			select {
			case s.loads <- message.Load:
			case <-s.closed:
			}
		} else if watch != nil {
			watch(message.Activity)
		}
	}
}

func (s *scheduler) post(op string, fields Fields) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent[op] = fields
	select {
	case s.posted <- struct{}{}:
	default:
	}
}

func (s *scheduler) sendPosted() {
	for {
		select {
		case <-s.closed:
			return
		case <-s.posted:
		}
		s.mu.Lock()
		batch := maps.Clone(s.unsent)
		clear(s.unsent)
		s.mu.Unlock()
		for op, fields := range batch {
			if s.link.Send(op, fields) != nil {
				return // receive reports the broken link
			}
		}
	}
}

func (s *scheduler) Info() engine.Info          { return s.info }
func (s *scheduler) Loads() <-chan control.Load { return s.loads }
func (s *scheduler) Err() error                 { return s.err }

func (s *scheduler) Drain(drains []control.Drain) { s.post("drain", Fields{"drains": drains}) }
func (s *scheduler) Renew(bundle pki.Bundle)      { s.post("renew", Fields{"credentials": bundle}) }

func (s *scheduler) Warn(warnings engine.Warnings) {
	s.post("warn", Fields{"problems": warnings.Problems, "incidents": warnings.Incidents})
}

func (s *scheduler) Close() {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.link.Close()
	})
}
