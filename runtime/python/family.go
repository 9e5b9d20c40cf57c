//go:build unix

package python

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// A family is the workers that are asked for while the first of them imports
// Dask. That one then forks the others, and carries on as a worker like them.
// No parent stays behind: none takes memory, can die, or hands old modules to a
// worker that is restarted after an upgrade.
type family struct {
	kind   kind
	others []sibling
	// stopAdopting ends the time in which forks become daskd's own children.
	stopAdopting func()
}

// kind is what workers must agree on to be forked from one another. Those with
// their own GPUs differ in it, and must: an import may bind a process to its GPU.
type kind struct {
	role          string
	software      spec.Software
	headVersions  spec.Versions
	sharesSignals bool
}

// sibling is a worker that waits to be forked.
type sibling struct {
	ctx     context.Context
	command Command
	forked  chan *Process
}

// families holds those whose first worker is still importing.
type families struct {
	mu   sync.Mutex
	open []*family
}

// member is a worker's place in a family: first, sibling, or neither where nothing is forked.
type member struct {
	families *families
	leads    *family
	sibling  *sibling
}

// join gives a place to a worker, which is wanted until ctx ends.
func (fs *families) join(ctx context.Context, k kind, command Command) member {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.open {
		if reflect.DeepEqual(f.kind, k) {
			s := sibling{ctx, command, make(chan *Process)}
			f.others = append(f.others, s)
			return member{sibling: &s}
		}
	}
	stopAdopting, able := adoptOrphans()
	if !able {
		return member{}
	}
	f := &family{kind: k, stopAdopting: stopAdopting}
	fs.open = append(fs.open, f)
	return member{families: fs, leads: f}
}

// awaitFork returns nil to a worker that must start an interpreter of its own.
func (m member) awaitFork() *Process {
	if m.sibling == nil {
		return nil
	}
	select {
	case p := <-m.sibling.forked:
		return p
	case <-m.sibling.ctx.Done():
		return nil
	}
}

// forkOthers closes the family that m leads, if any. parent is nil if it failed
// to import Dask: the others then try for themselves, and each has its own error.
func (m member) forkOthers(parent *Process) {
	f := m.leads
	if f == nil {
		return
	}
	defer f.stopAdopting()
	m.families.mu.Lock()
	m.families.open = slices.DeleteFunc(m.families.open, func(other *family) bool { return other == f })
	m.families.mu.Unlock()

	for _, s := range f.others {
		var p *Process
		if parent != nil {
			var err error
			if p, err = parent.fork(s.command); err != nil {
				_, _ = fmt.Fprintf(s.command.Log, "%sThis replica's workers each import Dask, and share no memory: %v\n", s.command.LogPrefix, err)
				parent = nil
			}
		}
		s.give(p)
	}
}

func (s sibling) give(p *Process) {
	select {
	case s.forked <- p:
	case <-s.ctx.Done():
		if p != nil {
			p.Kill()
			p.Close()
		}
	}
}
