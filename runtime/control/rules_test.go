package control_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// rules holds every step of one head, in scenarios and properties alike, to the
// loop's promises. It sees only what goes in and what comes out.
type rules struct {
	// leaving holds the replicas that were drained and not kept.
	leaving   map[string]departure
	cancelled map[string]bool
}

type departure int

const (
	// bySpec follows a size or a maximum that the user set.
	bySpec departure = iota + 1
	byAutoscaler
	// forSuccessor is that of a replica that is outdated, evicted, hung or near its walltime.
	forSuccessor
)

func newRules() rules { return rules{leaving: map[string]departure{}, cancelled: map[string]bool{}} }

// poolStep is one pool's part in one step.
type poolStep struct {
	control.Pool
	in     *control.Input
	out    *control.Output
	status spec.PoolStatus
	// drained are the replicas whose drain began in this step.
	drained []spec.ReplicaStatus
}

func (r rules) check(in control.Input, out control.Output) error {
	var errs []error
	if !out.Wake.IsZero() && !out.Wake.After(in.Now) {
		errs = append(errs, errors.New("settles: Wake is not in the future"))
	}
	for _, status := range out.Pools {
		p := &poolStep{in: &in, out: &out, status: status}
		if i := slices.IndexFunc(in.Pools, func(given control.Pool) bool { return given.Name == status.Name }); i >= 0 {
			p.Pool = in.Pools[i]
		}
		r.noteDepartures(p)
		errs = append(errs, r.underMaximum(p), r.overMinimum(p), r.sparesOnlyTheIdle(p), shortfallIsExplained(p),
			drainsBeforeDeadline(p), holdIsRespected(p))
	}
	return errors.Join(append(errs, r.actionsHaveReasons(in, out))...)
}

func (p *poolStep) bounds() (least, most int) {
	switch {
	case p.Deleting:
		return 0, 0
	case p.Replicas != nil:
		return *p.Replicas, *p.Replicas
	case p.Autoscaler != nil:
		return p.Autoscaler.Min, p.Autoscaler.Max
	case p.Name == "" || p.Unreadable:
		return 0, spec.MaxReplicas
	default:
		return p.status.Desired, p.status.Desired
	}
}

func (p *poolStep) count(match func(spec.ReplicaStatus) bool) (n int) {
	for _, row := range p.status.Replicas {
		if match(row) {
			n++
		}
	}
	return n
}

func stays(row spec.ReplicaStatus) bool { return row.State != spec.Draining }

func decided(out *control.Output, action, replica string) bool {
	return slices.ContainsFunc(out.Decisions, func(d spec.Decision) bool {
		return d.Action == action && d.Replica == replica && d.Reason != ""
	})
}

func (p *poolStep) unfit(name string) bool {
	return p.listed(name).Evicted ||
		slices.ContainsFunc(p.out.Incidents, func(i spec.Problem) bool { return i.Replica == name && i.Code == spec.StartTimedOut })
}

func forWalltime(row spec.ReplicaStatus) bool {
	return strings.Contains(row.Reason, "walltime") && !strings.Contains(row.Reason, "idle")
}

// renewable counts the replicas that stay and have a deadline: each may have a successor.
func (p *poolStep) renewable() int {
	return p.count(func(row spec.ReplicaStatus) bool {
		return (stays(row) || decided(p.out, "drain", row.Name)) && !p.listed(row.Name).Deadline.IsZero()
	})
}

func (p *poolStep) listed(name string) control.Replica {
	if i := slices.IndexFunc(p.in.Replicas, func(r control.Replica) bool { return r.Name == name }); i >= 0 {
		return p.in.Replicas[i]
	}
	return control.Replica{}
}

func (r rules) noteDepartures(p *poolStep) {
	_, most := p.bounds()
	autoscaled := p.status.Sizing == "autoscaled" || p.Name == ""
	currentBefore := p.count(func(row spec.ReplicaStatus) bool {
		return !row.Outdated && (stays(row) || decided(p.out, "drain", row.Name))
	})
	for _, row := range p.status.Replicas {
		if stays(row) {
			delete(r.leaving, row.Name)
		}
		if !decided(p.out, "drain", row.Name) || stays(row) || r.cancelled[row.Name] {
			continue
		}
		p.drained = append(p.drained, row)
		switch {
		case p.unfit(row.Name) || forWalltime(row):
			r.leaving[row.Name] = forSuccessor
		case strings.Contains(row.Reason, "idle"):
			r.leaving[row.Name] = byAutoscaler
		case row.Outdated:
			r.leaving[row.Name] = forSuccessor
		case autoscaled && currentBefore <= most:
			r.leaving[row.Name] = byAutoscaler
		default:
			r.leaving[row.Name] = bySpec
		}
	}
}

func (r rules) underMaximum(p *poolStep) error {
	_, most := p.bounds()
	current := p.count(func(row spec.ReplicaStatus) bool { return stays(row) && !row.Outdated })
	if p.status.Desired > most || current > most+p.renewable() {
		return fmt.Errorf("maximum: %s wants %d and keeps %d, over %d", p.Name, p.status.Desired, current, most)
	}
	if !slices.ContainsFunc(p.out.Start, func(s control.Start) bool { return s.Pool == p.status.Name }) {
		return nil
	}
	if p.Name == "" || p.Unreadable {
		return fmt.Errorf("maximum: a start in %s, which has no readable spec", p.status.Name)
	}
	// What an autoscaler is still giving back costs as much as what it keeps.
	held := p.count(func(row spec.ReplicaStatus) bool {
		return stays(row) || p.Autoscaler != nil && r.leaving[row.Name] != forSuccessor
	})
	successors := min(p.count(func(row spec.ReplicaStatus) bool { return stays(row) && row.Outdated }), (most+3)/4) + p.renewable()
	if held > most+successors {
		return fmt.Errorf("maximum: a start took %s to %d, over %d and %d successors", p.Name, held, most, successors)
	}
	return nil
}

func (r rules) overMinimum(p *poolStep) error {
	least, _ := p.bounds()
	if p.status.Desired < least {
		return fmt.Errorf("minimum: %s wants %d, under %d", p.Name, p.status.Desired, least)
	}
	serving := p.count(func(row spec.ReplicaStatus) bool { return stays(row) && (row.Outdated || row.State == spec.Ready) })
	if p.status.Pending > 0 && p.status.Draining == 1 {
		serving = least // one may give way to a successor that cannot get in
	}
	for _, row := range p.drained {
		left := p.count(func(row spec.ReplicaStatus) bool { return stays(row) && !decided(p.out, "start", row.Name) })
		switch {
		case p.unfit(row.Name) || forWalltime(row) || row.Outdated && row.Workers == 0:
		case row.Outdated && serving < least:
			return fmt.Errorf("minimum: the roll drains %s and leaves %d to serve, under %d", row.Name, serving, least)
		case !row.Outdated && left < least:
			return fmt.Errorf("minimum: draining %s leaves %d, under %d", row.Name, left, least)
		}
	}
	return nil
}

func (r rules) sparesOnlyTheIdle(p *poolStep) error {
	drainOf := func(w control.Worker) int {
		return slices.IndexFunc(p.out.Drains, func(d control.Drain) bool { return slices.Contains(d.Workers, w.Address) })
	}
	for _, w := range p.in.Load.Workers {
		if w.Pool != p.status.Name || r.leaving[w.Replica] != byAutoscaler {
			continue
		}
		i := drainOf(w)
		if i < 0 {
			continue // its replica has ended, and the engine has yet to say so
		}
		if p.out.Orders[w.Replica] == control.Stop {
			if decided(p.out, "stop", w.Replica) {
				return fmt.Errorf("costs no work: %s is stopped before it has drained", w.Replica)
			}
			continue // the worker came to light only after the stop
		}
		refuge := slices.ContainsFunc(p.in.Load.Workers, func(other control.Worker) bool {
			_, leaves := p.out.Orders[other.Replica]
			return !leaves
		})
		switch {
		case p.out.Drains[i].Force:
			return fmt.Errorf("costs no work: the autoscaler forces %s", w.Replica)
		case w.Busy:
			return fmt.Errorf("costs no work: the autoscaler drains %s, which is busy", w.Replica)
		case w.Keys > 0 && !refuge && decided(p.out, "drain", w.Replica):
			return fmt.Errorf("costs no work: the autoscaler drains %s, whose data has nowhere to go", w.Replica)
		}
	}
	return nil
}

// drainsBeforeDeadline requires that the loop never sleeps into the deadline of a worker that it has not forced.
func drainsBeforeDeadline(p *poolStep) error {
	for _, w := range p.in.Load.Workers {
		r := p.listed(w.Replica)
		if r.Pool != p.status.Name || r.Phase != spec.Running || r.Deadline.IsZero() {
			continue
		}
		forced := slices.ContainsFunc(p.out.Drains, func(d control.Drain) bool { return d.Force && slices.Contains(d.Workers, w.Address) })
		if !forced && (p.out.Wake.IsZero() || !p.out.Wake.Before(r.Deadline)) {
			return fmt.Errorf("walltime: %s would be killed without a forced drain", r.Name)
		}
	}
	return nil
}

func holdIsRespected(p *poolStep) error {
	for _, row := range p.status.Replicas {
		r := p.listed(row.Name)
		if r.Phase != spec.Queued || r.Failure == nil || row.Outdated || r.Evicted || p.Name == "" || p.Unreadable {
			continue
		}
		others := p.count(func(other spec.ReplicaStatus) bool { return stays(other) && !decided(p.out, "start", other.Name) })
		if decided(p.out, "drain", row.Name) && others < p.status.Desired {
			return fmt.Errorf("hold: %s is cancelled while it is wanted", row.Name)
		}
		if stays(row) && spec.FirstFailure(spec.OfPool(p.out.Problems, p.Name)) == nil {
			return fmt.Errorf("hold: %s is held, and that is no failure", row.Name)
		}
	}
	return nil
}

func shortfallIsExplained(p *poolStep) error {
	// Only the head knows why a spec cannot be read, so that problem is its to raise.
	if p.status.Ready >= p.status.Desired || p.Unreadable {
		return nil
	}
	problems := spec.OfPool(p.out.Problems, p.status.Name)
	if !slices.ContainsFunc(problems, func(p spec.Problem) bool { return p.Code != spec.WorkerStuck && p.Message != "" && p.Mend != "" }) {
		return fmt.Errorf("never silent: %s has %d of %d ready and no problem", p.status.Name, p.status.Ready, p.status.Desired)
	}
	return nil
}

func (r rules) actionsHaveReasons(in control.Input, out control.Output) error {
	for _, start := range out.Start {
		if !decided(&out, "start", start.Replica) {
			return fmt.Errorf("reasons: %s is started without one", start.Replica)
		}
	}
	for name := range out.Orders {
		if r.leaving[name] == 0 {
			return fmt.Errorf("reasons: %s is sent away without one", name)
		}
	}
	for _, name := range out.Cancel {
		if !r.cancelled[name] && !decided(&out, "cancel", name) {
			return fmt.Errorf("reasons: %s is cancelled without one", name)
		}
		r.cancelled[name] = true
	}
	for _, drain := range out.Drains {
		for _, w := range in.Load.Workers {
			if slices.Contains(drain.Workers, w.Address) && r.leaving[w.Replica] == 0 && !w.Stuck {
				return fmt.Errorf("reasons: worker %s is drained without one", w.Name)
			}
		}
	}
	return nil
}
