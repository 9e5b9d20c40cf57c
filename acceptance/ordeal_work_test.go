//go:build linux

package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// programs are in testdata/programs.py.
var programs = []string{"tree", "swarm", "spill", "rechunk", "scatter"}

// tally counts what has happened, by name.
type tally map[string]int

// beginWork starts the program whose turn it is, and one that the faults need or else any other.
func (o *ordeal) beginWork(faults []fault) []string {
	names := []string{programs[o.tally["rounds"]%len(programs)], programs[o.dice.IntN(len(programs))]}
	for _, f := range faults {
		if f.program != "" {
			names[1] = f.program
		}
	}
	o.tally["rounds"]++
	o.client.do(fmt.Sprintf("lanes = workload.begin([%q, %q], %d)", names[0], names[1], o.dice.Uint32()))
	return names
}

// finishWork judges each run of the round.
func (o *ordeal) finishWork(faults []fault) {
	var runs []struct {
		Program, Wrong, Error, Trace string
		// Late means that it began well after the cluster had healed.
		Late bool
	}
	o.client.eval(&runs, fmt.Sprintf("workload.finish(lanes, %f)", 0.9*patience.Seconds()))
	for _, run := range runs {
		excused := slices.ContainsFunc(faults, func(f fault) bool {
			return f.excuses != "" && loosely(f.excuses).MatchString(run.Program+": "+run.Error)
		})
		kind, _, _ := strings.Cut(run.Error, ":")
		switch {
		case run.Wrong != "":
			o.t.Errorf("%s gave a wrong answer: %s", run.Program, run.Wrong)
		case run.Error == "":
			o.tally["right: "+run.Program]++
		case excused && !run.Late:
			o.tally["excused: "+kind]++
			o.t.Logf("        excused in %s: %.200q", run.Program, run.Error)
		default:
			o.t.Errorf("%s failed with no excuse (begun after the faults: %t):\n%s", run.Program, run.Late, run.Trace)
		}
	}
}

func (o *ordeal) expectEnoughWork() {
	for _, name := range slices.Sorted(maps.Keys(o.tally)) {
		o.t.Logf("%6d %s", o.tally[name], name)
	}
	for _, name := range programs {
		if right, turns := o.tally["right: "+name], o.tally["rounds"]/len(programs); right < max(1, turns) {
			o.t.Errorf("%s was right %d times in %d turns", name, right, turns)
		}
	}
}
