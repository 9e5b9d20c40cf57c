//go:build unix

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
)

// step builds a resource.TestStep. After each apply the framework itself checks
// that the next plan is empty, and at the end it destroys.
type step struct {
	resource.TestStep
	lab    *lab
	checks []resource.TestCheckFunc
}

func (l *lab) config(blocks ...string) string {
	return l.backend.Preamble() + strings.Join(blocks, "\n")
}

// step applies a configuration.
func (l *lab) step(blocks ...string) *step {
	s := &step{lab: l, TestStep: resource.TestStep{Config: l.config(blocks...), PreConfig: l.spy.reset}}
	return s.then(func() {})
}

// after does something before the step's plan.
func (s *step) after(action func()) *step {
	s.PreConfig = func() {
		action()
		s.lab.spy.reset()
	}
	return s
}

func (s *step) verify(checks ...resource.TestCheckFunc) *step {
	s.checks = append(s.checks, checks...)
	s.Check = resource.ComposeTestCheckFunc(s.checks...)
	return s
}

// then does something after the step's apply.
func (s *step) then(action func()) *step {
	return s.verify(func(*terraform.State) error {
		action()
		if logs := s.lab.logs(); strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic: ") {
			return fmt.Errorf("daskd failed:\n%s", logs)
		}
		return nil
	})
}

// has checks attributes, given as pairs of a path and a value.
func (s *step) has(address string, pairs ...string) *step {
	for i := 0; i < len(pairs); i += 2 {
		s.verify(resource.TestCheckResourceAttr(address, pairs[i], pairs[i+1]))
	}
	return s
}

func (s *step) plans(address string, action plancheck.ResourceActionType) *step {
	s.ConfigPlanChecks.PreApply = append(s.ConfigPlanChecks.PreApply, plancheck.ExpectResourceAction(address, action))
	return s
}

func (s *step) plansNothing() *step {
	s.ConfigPlanChecks.PreApply = append(s.ConfigPlanChecks.PreApply, plancheck.ExpectEmptyPlan())
	return s
}

// expectingDrift is for a step that damages what it has applied.
func (s *step) expectingDrift() *step {
	s.ExpectNonEmptyPlan = true
	return s
}

func (s *step) fails(pattern string) *step {
	s.ExpectError = loosely(pattern)
	return s
}

// warns checks the warnings of the step's apply.
func (s *step) warns(pattern string) *step {
	return s.then(func() { matches(s.lab.t, "the warnings of apply", s.lab.spy.warnings(applying), pattern) })
}

// planWarns checks the warnings of the step's plan.
func (s *step) planWarns(pattern string) *step {
	return s.then(func() { matches(s.lab.t, "the warnings of plan", s.lab.spy.warnings(planning), pattern) })
}

// quietly checks that the step's apply gave no warning.
func (s *step) quietly() *step {
	return s.then(func() { equal(s.lab.t, "the warnings of apply", s.lab.spy.warnings(applying), "") })
}

// sequential lets a benchmark stand in for a test.
type sequential struct{ testing.TB }

func (sequential) Parallel() {}

func (l *lab) run(steps ...*step) {
	l.t.Helper()
	testCase := resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){"dask": l.serveProvider},
		CheckDestroy: func(*terraform.State) error {
			if left := l.backend.Leftovers(); len(left) > 0 {
				return fmt.Errorf("destroy left behind:\n%s", strings.Join(left, "\n"))
			}
			return nil
		},
	}
	for _, s := range steps {
		testCase.Steps = append(testCase.Steps, s.TestStep)
	}
	resource.Test(sequential{l.t}, testCase)
}
