//go:build unix

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

const (
	yarnRounds  = 5
	yarnWorkers = 2
	// masterMiB is the size of dask-yarn's application master.
	masterMiB = 512
	oneResult = "assert c.submit(abs, -1, pure=False).result() == 1"
	closePeer = "c.close()\ncluster.close()"
)

// yarnTurn has the seconds to a first result, from no cluster and from no worker.
type yarnTurn struct{ fromNothing, fromZero float64 }

// betweenHeartbeats keeps a start from coming at any particular point of the NodeManagers' second.
func betweenHeartbeats() { time.Sleep(time.Second + rand.N(time.Second)) }

func fromZeroWorkers(c *client) (took float64) {
	c.do("from peers import first_result\nuntil(lambda: not c.nthreads())")
	// For the processes that have just ended or started to fall quiet.
	time.Sleep(2 * time.Second)
	c.eval(&took, "first_result(c)")
	return took
}

func ourYARNTurn(l *lab, terraform *cli) (turn yarnTurn) {
	head := cluster(fmt.Sprintf(`yarn = { head_memory = "%dMiB" }`, masterMiB))
	terraform.write(head, pool("cpu", fmt.Sprint("replicas = ", yarnWorkers)))
	var c *client
	betweenHeartbeats()
	turn.fromNothing = seconds(func() {
		terraform.apply()
		c = l.client()
		c.do(fmt.Sprintf("c.wait_for_workers(%d)\n%s", yarnWorkers, oneResult))
	})
	terraform.write(head, pool("cpu", ""), autoscaler("cpu", 0, 1, ""))
	terraform.apply()
	turn.fromZero = fromZeroWorkers(c)
	c.close()
	terraform.destroy()
	return turn
}

// daskYARN is the peer's environment, and the folder for its keys.
type daskYARN struct{ python, keys string }

// installDaskYARN copies the environment, since the checkout may be closed to the containers' user.
func installDaskYARN(site *yarnBackend) daskYARN {
	source, home := os.Getenv("LAB_DASK_YARN"), filepath.Join(site.shared, "dask-yarn")
	if source == "" {
		site.t.Fatal("LAB_DASK_YARN is not set: run make bench")
	}
	site.run("cp", "-a", source, home)
	return daskYARN{python: filepath.Join(home, "bin", "python"), keys: site.t.TempDir()}
}

func (d daskYARN) turn(l *lab) (turn yarnTurn) {
	cmd := exec.Command(d.python, "testdata/client.py")
	cmd.Env = append(os.Environ(), "SKEIN_CONFIG="+d.keys)
	var c *client
	betweenHeartbeats()
	turn.fromNothing = seconds(func() {
		c = l.startClient(cmd)
		c.do(fmt.Sprintf("from yarn_peer import open_dask_yarn\ncluster, c = open_dask_yarn(%d)\n%s", yarnWorkers, oneResult))
	})
	// Its application ends with its last container, so this takes a cluster that has had no worker yet.
	c.do(closePeer + "\ncluster, c = open_dask_yarn(0)\ncluster.adapt(minimum=0, maximum=1)")
	turn.fromZero = fromZeroWorkers(c)
	c.do(closePeer)
	c.close()
	l.eventually("dask-yarn's processes are gone", func() bool {
		return len(findProcesses(func(arg string) bool { return arg == d.python || arg == "com.anaconda.skein.ApplicationMaster" })) == 0
	})
	return turn
}

// bareContainer returns the seconds from asking for an application with no files until its master's command runs.
func bareContainer(l *lab, site *yarnBackend) float64 {
	ctx := l.t.Context()
	betweenHeartbeats()
	began := time.Now()
	id, _, err := site.yarn.NewApplication(ctx)
	check(err)
	mark := filepath.Join(site.shared, id)
	check(site.yarn.Submit(ctx, hadoop.Submission{
		ID: id, Name: "bare", Tag: "bare", Command: "touch " + mark, Master: hadoop.Resource{MemoryMiB: masterMiB, Cores: 1}, Attempts: 1,
	}))
	l.eventually("a bare container runs", func() bool {
		_, err := os.Stat(mark)
		return err == nil
	})
	return must(os.Stat(mark)).ModTime().Sub(began).Seconds()
}

// BenchmarkYARNBesideDaskYARN takes turns with dask-yarn on one Hadoop. Each side has its
// environment as a path on the nodes, and its time from nothing includes the start of its Client's Python.
func BenchmarkYARNBesideDaskYARN(b *testing.B) {
	l, site := yarnLab(b)
	peer, terraform := installDaskYARN(site), l.cli()
	var fromNothing, fromZero [2][]float64
	var bare []float64
	for round := range 1 + yarnRounds {
		turns, floor := [2]yarnTurn{ourYARNTurn(l, terraform), peer.turn(l)}, bareContainer(l, site)
		b.Logf("round %d: ours %.2f, dask-yarn's %.2f, a bare container %.2f", round, turns[0], turns[1], floor)
		if round == 0 {
			continue // it warms Hadoop's JVMs
		}
		for side, turn := range turns {
			fromNothing[side], fromZero[side] = append(fromNothing[side], turn.fromNothing), append(fromZero[side], turn.fromZero)
		}
		bare = append(bare, floor)
	}

	row := func(what string, samples [2][]float64) string {
		ours, theirs := median(samples[0]), median(samples[1])
		return fmt.Sprintf("%s\t%.2f s\t%.2f s\t%.2f\t%+.2f s", what, ours, theirs, ours/theirs, ours-median(bare))
	}
	printTable(fmt.Sprintf("MEDIAN OF %d\tOURS\tDASK-YARN\tRATIO\tOVER A BARE CONTAINER'S %.2f s", yarnRounds, median(bare)),
		row(fmt.Sprintf("apply to first result, with %d workers", yarnWorkers), fromNothing),
		row("first result from zero workers", fromZero),
	)
}
