package inside

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// preemptionGrace is the capacity scheduler's default between its notice and its kill.
	preemptionGrace = 15 * time.Second
	// keptLogs is how many forgotten replicas' logs can still be found.
	keptLogs = 50
)

// book matches replicas with containers. It does no I/O.
type book struct {
	queue string

	replicas    map[string]*replica
	byContainer map[rpc.ContainerID]*replica
	forgotten   []staging.Placement
	lines       []*line
	releases    []rpc.ContainerID
	// doubtful means that a call failed, so the next may get that call's answer and be ignored itself.
	doubtful bool
}

type replica struct {
	backend.Replica
	// launch is dropped once it has been sent.
	launch    *backend.Launch
	line      *line
	container rpc.Container
}

// line is the replicas that wait for containers of one shape. YARN tells shapes apart by their priority.
type line struct {
	ask     rpc.Ask
	waiting []*replica
	// unsent means that YARN's count of what is wanted may differ from the line's length.
	unsent bool
	reason string
}

// newBook adopts the containers that are kept from earlier attempts, and gives back any that has no replica.
func newBook(registration rpc.Registration, placements []staging.Placement) *book {
	b := &book{
		queue: registration.Queue, replicas: map[string]*replica{}, byContainer: map[rpc.ContainerID]*replica{},
	}
	kept := map[string]rpc.Container{}
	for _, c := range registration.Kept {
		kept[c.ID.String()] = c
	}
	for _, p := range placements {
		c, runs := kept[p.Container.ID]
		if !runs || p.Forgotten {
			b.remember(p)
			continue
		}
		delete(kept, p.Container.ID)
		r := &replica{Replica: backend.Replica{Name: p.Replica, Pool: p.Pool, Revision: p.Revision, Processes: p.Processes}}
		b.replicas[r.Name] = r
		b.place(r, c)
	}
	for _, c := range kept {
		b.releases = append(b.releases, c.ID)
	}
	return b
}

func (b *book) place(r *replica, c rpc.Container) {
	r.line, r.container, r.Phase, r.Reason = nil, c, spec.Running, fmt.Sprintf("it has %s on %s", c.ID, c.Node)
	b.byContainer[c.ID] = r
}

func (r *replica) end(reason string) {
	r.Phase, r.Reason, r.launch, r.line = spec.Ended, reason, nil, nil
}

func (r *replica) refuse(problem spec.Problem) {
	r.end(problem.Message)
	r.Failure = &problem
}

func (b *book) add(launch backend.Launch) {
	r := &replica{Replica: launch.Listing(), launch: &launch}
	b.replicas[r.Name] = r
	size := staging.Size(launch.Pool.Cores, launch.Pool.Memory)
	resource, label := rpc.Resource{MemoryMiB: size.MemoryMiB, Cores: size.Cores, GPUs: int64(launch.Pool.GPUs)}, launch.Pool.OnYARN().NodeLabel
	at := slices.IndexFunc(b.lines, func(l *line) bool { return l.ask.Resource == resource && l.ask.NodeLabel == label })
	if at < 0 {
		at = len(b.lines)
		b.lines = append(b.lines, &line{ask: rpc.Ask{Priority: b.freePriority(resource), Resource: resource, NodeLabel: label}})
	}
	r.line = b.lines[at]
	r.line.waiting, r.line.unsent = append(r.line.waiting, r), true
}

// freePriority puts small containers first, since YARN looks no further than the first ask that does not fit.
func (b *book) freePriority(r rpc.Resource) int32 {
	// From the top: 4 bits of GPUs, 17 of memory in steps of 16 MiB, and 10 that tell shapes apart.
	priority := int32(min(r.GPUs, 1<<4-2)<<27 | min(r.MemoryMiB>>4, 1<<17-1)<<10)
	for b.lineOf(priority) != nil {
		priority++
	}
	return priority
}

func (b *book) lineOf(priority int32) *line {
	if at := slices.IndexFunc(b.lines, func(l *line) bool { return l.ask.Priority == priority }); at >= 0 {
		return b.lines[at]
	}
	return nil
}

// cancel ends the replicas that still wait, and returns the containers of the others.
func (b *book) cancel(names []string) (running []rpc.Container) {
	for _, name := range names {
		switch r := b.replicas[name]; {
		case r == nil:
		case r.line != nil:
			r.line.unsent = true
			r.end("it was cancelled while it waited for a container")
		case b.byContainer[r.container.ID] != nil:
			running = append(running, r.container)
		}
	}
	for _, l := range b.lines {
		l.waiting = slices.DeleteFunc(l.waiting, func(r *replica) bool { return r.line == nil })
	}
	return running
}

// abandon gives back a container that its node would not start or stop. That needs no answer from the node.
func (b *book) abandon(id rpc.ContainerID, reason string) {
	if r := b.byContainer[id]; r != nil {
		delete(b.byContainer, id)
		b.releases = append(b.releases, id)
		r.end(reason)
	}
}

func (b *book) forget(names []string) {
	for _, name := range names {
		if r := b.replicas[name]; r != nil && r.container.Node != "" {
			b.remember(r.placement())
		}
		delete(b.replicas, name)
	}
}

func (b *book) remember(p staging.Placement) {
	p.Forgotten = true
	b.forgotten = append(b.forgotten[max(0, len(b.forgotten)-keptLogs+1):], p)
}

func (r *replica) location() hadoop.Container {
	return hadoop.Container{ID: r.container.ID.String(), Node: r.container.Web}
}

func (r *replica) placement() staging.Placement {
	return staging.Placement{Replica: r.Name, Pool: r.Pool, Revision: r.Revision, Processes: r.Processes, Container: r.location()}
}

func (b *book) sorted() []*replica {
	return slices.SortedFunc(maps.Values(b.replicas), func(a, b *replica) int { return cmp.Compare(a.Name, b.Name) })
}

func (b *book) placements() []staging.Placement {
	placements := slices.Clone(b.forgotten)
	for _, r := range b.sorted() {
		if r.container.Node != "" {
			placements = append(placements, r.placement())
		}
	}
	return placements
}

func (b *book) list() (listed []backend.Replica) {
	for _, r := range b.sorted() {
		if r.line != nil {
			r.Reason = r.line.reason
		}
		listed = append(listed, r.Replica)
	}
	return listed
}
