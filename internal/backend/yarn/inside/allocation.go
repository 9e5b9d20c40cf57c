package inside

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// request is what one heartbeat sends. It has one ask at most, since a refusal does not say which it is about.
type request struct {
	asks     []rpc.Ask
	releases []rpc.ContainerID
}

func (b *book) unsent() int { return slices.IndexFunc(b.lines, func(l *line) bool { return l.unsent }) }

func (b *book) nextRequest() request {
	r := request{releases: slices.Clone(b.releases)}
	if at := b.unsent(); at >= 0 {
		l := b.lines[at]
		l.unsent, l.ask.Count = false, int32(len(l.waiting))
		r.asks = []rpc.Ask{l.ask}
	}
	return r
}

// failed takes note of a request that got no answer, and reports whether it was only the ask that YARN refused.
func (b *book) failed(sent request, err error) (refused bool) {
	refusal, remote := errors.AsType[*rpc.RemoteError](err)
	if remote && strings.HasSuffix(refusal.Class, "ResourceRequestException") && len(sent.asks) > 0 {
		b.refuseLine(b.lineOf(sent.asks[0].Priority), "YARN refuses its container: "+hadoop.Tidy(refusal.Message))
		return true
	}
	b.doubtful = true
	return false
}

func (b *book) refuseLine(l *line, message string) {
	for _, r := range l.waiting {
		r.refuse(spec.Problem{Code: spec.LaunchRefused, Message: message})
	}
	l.waiting = nil
}

// news is what an answer leaves to be done.
type news struct {
	// granted replicas have a container to start. ended ones are listed as running until bury.
	granted []*replica
	ended   map[*replica]rpc.Ended
	changed bool
}

func (b *book) answered(sent request, a rpc.Allocation) news {
	if b.doubtful {
		for _, l := range b.lines {
			l.unsent = true
		}
	} else {
		b.releases = b.releases[len(sent.releases):]
	}
	b.doubtful = false
	n := news{ended: map[*replica]rpc.Ended{}, changed: len(a.Granted) > 0}
	for _, c := range a.Granted {
		if r := b.grant(c); r != nil {
			n.granted = append(n.granted, r)
		} else {
			b.releases = append(b.releases, c.ID)
		}
	}
	// Their replicas have been replaced by now.
	for _, c := range a.Kept {
		if b.byContainer[c.ID] == nil {
			b.releases = append(b.releases, c.ID)
		}
	}
	for _, id := range a.Preempting {
		if r := b.byContainer[id]; r != nil && !r.Evicted {
			r.Evicted, r.Grace, n.changed = true, preemptionGrace, true
		}
	}
	for _, ended := range a.Ended {
		if r := b.byContainer[ended.ID]; r != nil {
			delete(b.byContainer, ended.ID)
			n.ended[r] = ended
		}
	}
	for _, l := range b.lines {
		reason := b.whyWaiting(l.ask, a)
		l.reason, n.changed = reason, n.changed || reason != l.reason && len(l.waiting) > 0
	}
	return n
}

// grant returns the replica that gets a container, or nil if none wants it.
func (b *book) grant(c rpc.Container) *replica {
	l := b.lineOf(c.Priority)
	if l == nil {
		return nil
	}
	// An ask that crossed this grant has counted it once too often.
	l.unsent = true
	if c.Resource.GPUs < l.ask.Resource.GPUs {
		b.refuseLine(l, "YARN gave a container without its GPUs, as it does when yarn.io/gpu is not among its resource types")
	}
	if len(l.waiting) == 0 {
		return nil
	}
	r := l.waiting[0]
	l.waiting = l.waiting[1:]
	b.place(r, c)
	return r
}

func (b *book) whyWaiting(ask rpc.Ask, a rpc.Allocation) string {
	needs := spec.FormatBytes(ask.Resource.MemoryMiB<<20) + " and " + spec.Count(int(ask.Resource.Cores), "core")
	switch {
	case a.Nodes == 0:
		return "YARN has no node"
	case a.Headroom.MemoryMiB < ask.Resource.MemoryMiB:
		return fmt.Sprintf("queue %s has room for %s more for this user, and each replica needs %s", b.queue, spec.FormatBytes(a.Headroom.MemoryMiB<<20), needs)
	case ask.NodeLabel != "":
		return fmt.Sprintf("YARN has not yet found %s for queue %s on a node with the label %s", needs, b.queue, ask.NodeLabel)
	}
	return fmt.Sprintf("YARN has not yet found %s for queue %s on any one node", needs, b.queue)
}
