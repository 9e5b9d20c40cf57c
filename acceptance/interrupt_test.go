//go:build unix

package acceptance

import (
	"fmt"
	"syscall"
	"testing"
)

// recoverBy follows a command that was cut short with "apply" or "destroy", and leaves nothing either way.
func (c *cli) recoverBy(next string) {
	l := c.lab
	if next == "apply" {
		c.apply()
		l.awaitSize("cpu", 1)
		equal(l.t, "replicas", len(l.backend.Replicas(clusterName)), 1)
		c.exits(0, "plan -detailed-exitcode")
	}
	c.exits(0, "destroy -auto-approve")
	// A cluster that Terraform never recorded removes itself.
	l.eventually("nothing is left", func() bool { return len(l.backend.Leftovers()) == 0 })
}

func TestACreateThatIsCutShortEndsInOneClusterOrNothing(t *testing.T) {
	// Preloads hold the scheduler or the worker at its start for as long as the test wants.
	for name, tc := range map[string]struct {
		slow   string
		signal syscall.Signal
	}{
		"cluster timed out":   {"scheduler", 0},
		"cluster interrupted": {"scheduler", syscall.SIGINT},
		"cluster killed":      {"scheduler", syscall.SIGKILL},
		"pool timed out":      {"worker", 0},
		"pool interrupted":    {"worker", syscall.SIGINT},
		"pool killed":         {"worker", syscall.SIGKILL},
	} {
		for _, next := range []string{"apply", "destroy"} {
			t.Run(name+" then "+next, func(t *testing.T) {
				l := newLab(t)
				held, hold, release := l.while()
				config := func(timeouts string) []string {
					code := fmt.Sprintf("import os, time\nprint('held at start')\nwhile %s: time.sleep(0.05)", held)
					attributes := map[string]string{tc.slow: timeouts}
					return []string{
						cluster(fmt.Sprintf("config = { \"distributed.%s.preload\" = jsonencode([%q]) }\n%s", tc.slow, code, attributes["scheduler"])),
						pool("cpu", "replicas = 1\n"+attributes["worker"]),
					}
				}
				hold()
				terraform := l.cli(config("")...)
				if tc.signal == 0 {
					terraform.write(config(`timeouts = { create = "1s" }`)...)
				}
				cmd, _ := terraform.start("apply -auto-approve")
				if tc.signal != 0 {
					l.eventually("the create is held", func() bool { return loosely("] held at start").MatchString(l.logs()) })
					check(syscall.Kill(-cmd.Process.Pid, tc.signal))
				}
				_ = cmd.Wait()
				release()
				terraform.write(config("")...)

				terraform.recoverBy(next)
			})
		}
	}
}

func TestADestroyThatIsCutShortEndsInOneClusterOrNothing(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"interrupted": syscall.SIGINT, "killed": syscall.SIGKILL} {
		for _, next := range []string{"apply", "destroy"} {
			t.Run(name+" then "+next, func(t *testing.T) {
				l := newLab(t)
				held, hold, release := l.while()
				code := fmt.Sprintf("import os, time\ndef dask_teardown(worker):\n print('held at the end', flush=True)\n while %s: time.sleep(0.05)", held)
				terraform := l.cli(cluster(fmt.Sprintf(`config = { "distributed.worker.preload" = jsonencode([%q]) }`, code)), pool("cpu", "replicas = 1"))
				terraform.apply()
				hold()
				cmd, output := terraform.start("destroy -auto-approve")
				l.eventually("the destroy is held", func() bool { return loosely("] held at the end").MatchString(l.logs()) })
				check(syscall.Kill(-cmd.Process.Pid, signal))
				if cmd.Wait() == nil {
					t.Fatalf("the destroy was not cut short:\n%s", output)
				}
				release()
				terraform.recoverBy(next)
			})
		}
	}
}
