//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
)

// twoUsers have the same files, each with another home and working folder.
func (l *lab) twoUsers() (planner, applier *cli, applierHome string) {
	check(buildProvider())
	applierHome = homeWithMirror(l.t, mirrorDir())
	planner, applier = l.newUser(homeWithMirror(l.t, mirrorDir())), l.newUser(applierHome)
	for _, user := range []*cli{planner, applier} {
		user.write()
		user.exits(0, "init")
	}
	return planner, applier, applierHome
}

// handOver saves a plan, and moves it to another user with the state that it rests on.
func (c *cli) handOver(to *cli, blocks ...string) {
	c.lab.t.Helper()
	c.write(blocks...)
	to.write(blocks...)
	c.exits(0, "plan -out=saved.tfplan")
	c.give(to, "saved.tfplan", "terraform.tfstate")
}

func (c *cli) give(to *cli, files ...string) {
	for _, name := range files {
		if err := os.Rename(filepath.Join(c.dir, name), filepath.Join(to.dir, name)); !os.IsNotExist(err) {
			check(err)
		}
	}
}

func TestASavedPlanAppliesFromAnotherHomeAndFolder(t *testing.T) {
	l, _ := localLab(t)
	planner, applier, _ := l.twoUsers()
	planner.handOver(applier, cluster(""), pool("cpu", "replicas = 0"))
	applier.exits(0, "apply saved.tfplan")

	applier.give(planner, "terraform.tfstate")
	planner.handOver(applier, cluster(""), pool("cpu", "replicas = 1"))
	check(os.RemoveAll(planner.dir))
	applier.exits(0, "apply saved.tfplan")
	equal(t, "the workers", len(l.workers()), 1)
	applier.exits(0, "plan -detailed-exitcode")
	applier.destroy()
}

// defaultStateDir leaves the provider block out.
type defaultStateDir struct{ testBackend }

func (defaultStateDir) Preamble() string { return defaults(nil) }

func TestASavedPlanNeverTakesAnotherHomeForADeletion(t *testing.T) {
	l, b := localLab(t)
	other, owner, home := l.twoUsers()
	b.stateDir = filepath.Join(home, ".local", "state", "dask")
	l.backend = defaultStateDir{b}

	// A new cluster is in the home of the one who applies.
	other.handOver(owner, cluster(""))
	owner.exits(0, "apply saved.tfplan")
	defer owner.destroy()
	running := b.CommandLines(clusterName)
	if len(running) == 0 {
		t.Fatalf("no cluster runs in %s", b.stateDir)
	}

	owner.handOver(other, cluster(`env = { A = "b" }`))
	defer other.give(owner, "terraform.tfstate")
	matches(t, "apply", other.exits(1, "apply saved.tfplan"), "is in "+must(local.URL(b.stateDir))+", but the provider is set to")
	equal(t, "the processes", b.CommandLines(clusterName), running)
}
