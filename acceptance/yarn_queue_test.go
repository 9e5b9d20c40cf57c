//go:build unix

package acceptance

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestYARNRefusesWhatNoContainerCanBe(t *testing.T) {
	l, _ := yarnLab(t)
	one := func(settings string) *step { return l.step(cluster(""), pool("cpu", "replicas = 1\n"+settings)) }
	l.run(
		one(`memory = "500GiB"`).fails(`launch_refused.*asks for 500 GiB \(512000 MiB\), and YARN's largest container has 16 GiB \(16384 MiB\)`),
		one("cores = 41\nprocesses = 1").fails(`asks for 41 cores, and YARN's largest container has 40 cores`),
		one(`yarn = { node_label = "absent" }`).fails(`launch_refused.*YARN refuses its container:.*absent`),
		one("gpus = 1").fails(`launch_refused.*without its GPUs`),
		one(`yarn = { node_label = "a b" }`).fails(`"a b" is not a node label`),
		one(`batch = { queue = "long" }`).fails(`does not apply to the yarn backend`),
		one("").then(func() { equal(t, "workers", l.status().Workers, 1) }),
	)
}

func TestYARNAnApplicationThatIsTakenForAnotherUsersIsEnded(t *testing.T) {
	l, b := yarnLab(t)
	if os.Getenv("LAB_KEYTAB") != "" {
		t.Skip("under Kerberos, the ticket names the user")
	}
	manager := must(url.Parse(os.Getenv("LAB_RESOURCE_MANAGER")))
	nameless := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(manager)
		r.Out.URL.RawQuery = strings.ReplaceAll(r.Out.URL.RawQuery, "user.name", "dropped")
	}})
	defer nameless.Close()
	b.settings = fmt.Sprintf("resource_manager = %q", nameless.URL)
	terraform := l.cli(cluster(""))
	matches(t, "the apply", terraform.exits(1, "apply -auto-approve"), `for one of "dr.who", not of "alice".*hadoop.http.filter.initializers`)
	terraform.destroy()
	theirs := must(hadoop.NewClient("dr.who", nil)).YARN([]string{manager.String()})
	l.eventually("its application is killed", func() bool { return must(theirs.Applications(t.Context(), b.tag()))[0].State == "KILLED" })
}

// The queue holds 8 GiB, of which the head takes 2.
func TestYARNAQueueWithRoomForThreeOfFiveSaysSo(t *testing.T) {
	l, _ := yarnLab(t)
	small := cluster(`yarn = { queue = "small" }`)
	two, large := pool("cpu", "replicas = 2\nmemory = \"2GiB\""), pool("large", "replicas = 1\nmemory = \"4GiB\"\nwait_for_ready = false")
	l.run(
		l.step(small, pool("cpu", "replicas = 5\nmemory = \"2GiB\"\nwait_for_ready = false")).then(func() {
			l.await("three are ready and two pending", func(s *spec.Status) bool { return s.Pool("cpu").Ready == 3 && s.Pool("cpu").Pending == 2 })
			matches(t, "the problem", l.awaitProblem(spec.ReplicasPending), `queue \S*small has room for 0 B more for this user, and each replica needs 2 GiB and 1 core`)
		}),
		l.step(small, two).then(func() {
			l.awaitSize("cpu", 2)
			equal(t, "problems", len(l.status().Problems), 0)
		}),
		// A pool that waits for room holds up none that fits.
		l.step(small, two, large).then(func() { l.awaitProblem(spec.ReplicasPending) }),
		l.step(small, two, large, pool("tiny", "replicas = 1\nmemory = \"1GiB\"")).then(func() {
			equal(t, "the small pool's replicas", l.status().Pool("tiny").Ready, 1)
		}),
	)
}

// The lab's ResourceManager ends a master that is silent for 20 s.
func TestYARNAClusterOutlivesItsMastersExpiryAndItsEndIsDrift(t *testing.T) {
	l, b := yarnLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1")}
	l.run(
		l.step(config...).then(func() {
			c := l.client()
			c.scatterEverywhere()
			time.Sleep(100 * time.Second)
			c.expectScatteredData()
			equal(t, "attempts", len(must(b.yarn.Masters(t.Context(), b.applications()[0].ID))), 1)

			// One that does fall silent shows that the expiry is in force.
			replicas := b.Replicas(clusterName)
			b.freezeHead()
			l.eventually("there is a second attempt", func() bool { return len(must(b.yarn.Masters(t.Context(), b.applications()[0].ID))) == 2 })
			l.awaitIncident("head_restarted")
			l.awaitSize("cpu", 1)
			equal(t, "the replicas", b.Replicas(clusterName), replicas)
		}),
		l.step(config...).after(func() { b.KillHead(clusterName) }).plans("dask_cluster.main", "Update").
			planWarns(`head_dead.*application_\d+_\d+ ended as KILLED; YARN's diagnostics: .*killed by.*alice`).
			then(func() { equal(t, "workers", l.status().Workers, 1) }),
	)
}

func TestYARNAKillForMemoryIsAProblemInPlainWords(t *testing.T) {
	l, _ := yarnLab(t)
	unguarded := `config = { "distributed.worker.memory.terminate" = false, "distributed.worker.memory.pause" = false }`
	impatient := cluster(`config = { "distributed.scheduler.allowed-failures" = 0 }`)
	l.run(l.step(impatient, pool("cpu", "replicas = 1\nmemory = \"256MiB\"\n"+unguarded)).then(func() {
		// YARN's SIGTERM starts a drain, which must not excuse the task: it would take each new container down too.
		l.client().raises(`c.submit(lambda: (b"x" * 600_000_000, time.sleep(600))).result()`, "KilledWorker")
		l.awaitIncident(`out_of_memory.*YARN killed it for using more memory than its container has. Current usage: [\d.]+ MB of 256 MB physical.*container_`)
		l.awaitSize("cpu", 1)
	}))
}

// The one node with the label holds 16 GiB, and the queue "spare" has no claim to any of it.
func TestYARNPreemptionIsAProblemInPlainWords(t *testing.T) {
	l, b := yarnLab(t)
	labelled := pool("cpu", "replicas = 1\nmemory = \"12GiB\"\nyarn = { node_label = \"big\" }")
	l.run(l.step(cluster(`yarn = { queue = "spare" }`), labelled).then(func() {
		equal(t, "the worker's node", l.client().text(`c.submit(lambda: os.environ["NM_HOST"]).result()`), "node2")
		c := l.client()
		c.do(`busy = c.submit(held, 1); until(lambda: runs() == 1)`)

		rival := newSequentialLab(t).cli(cluster(""), labelled)
		rival.apply()
		l.awaitIncident(`replica_preempted.*YARN preempted it`)
		matches(t, "the first drain", l.decisions("cpu", "drain")[0].Reason, "told to end")
		rival.destroy()
		c.expect(`Event("go").set(); busy.result()`, "1")
		equal(t, "applications", len(b.applications()), 1)
	}))
}
