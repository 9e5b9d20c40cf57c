//go:build unix

package acceptance

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestBadValuesAreRefusedAtPlan(t *testing.T) {
	l := newLab(t)
	const rule = "Invalid name.*up to 40 lower-case letters, digits and hyphens"
	var steps []*step
	for _, tc := range []struct{ config, message string }{
		{cluster(`name = "team.a"`), rule},
		{cluster(`name = "Team_A"`), rule},
		{cluster("") + pool("cpu", fmt.Sprintf("name = %q", strings.Repeat("a", 60))), rule},
		{cluster(`engine = "rust"`), `Invalid engine.*use "python"`},
		{cluster(`python = "venv/bin/python"`), `Invalid python.*write abspath`},
		{cluster(`config = { "distributed.comm.require_encryption" = false }`), `Invalid config.*cannot be set`},
		{cluster("") + pool("cpu", `memory = "16"`), `Invalid memory.*"16" has no unit; write "16GiB"`},
		{cluster("") + pool("cpu", `memory = 16`), `Invalid memory.*has no unit`},
		{cluster("") + pool("cpu", "cores = 36\nprocesses = 18"), `Invalid memory.*leaves each 53 MiB.*raise memory to at least "2304MiB", or lower processes`},
		{cluster("") + pool("cpu", `drain_timeout = "30"`), `Invalid drain_timeout.*write "30s"`},
		{cluster("") + pool("cpu", `timeouts = { create = "30" }`), `Invalid timeouts.create.*write "30s"`},
		{cluster("") + pool("cpu", "") + autoscaler("cpu", 3, 2, ""), `Invalid min_replicas.*lower min_replicas or raise max_replicas`},
		{pool("cpu", `cluster_id = "lab"`), `Invalid cluster_id.*is not an id`},
		{pool("cpu", `cluster_id = "local:///elsewhere/clusters/lab"`), `Invalid cluster_id.*but the provider is set to`},
		{`data "dask_cluster" "typo" { name = "labb" }`, `cluster "labb" is not found`},
	} {
		s := l.step(tc.config).fails(tc.message)
		s.PlanOnly = true
		steps = append(steps, s)
	}
	longest := fmt.Sprintf("name = %q", strings.Repeat("a", 40))
	l.run(append(steps, l.step(cluster(longest), pool("cpu", "replicas = 1\n"+longest)).after(func() {
		equal(t, "what the refused plans left", l.backend.Leftovers(), nil)
	}))...)
}

func TestAnInterpreterThatCannotRunDaskLeavesNothingRunning(t *testing.T) {
	l := newLab(t)
	empty := filepath.Join(l.backend.SharedDir(), "empty")
	check(exec.Command(python, "-m", "venv", "--without-pip", empty).Run())
	const missing, lacking = "python_missing.*python = .*Set python to", "dask_missing.*cannot import Dask.*pip install"
	noDask := fmt.Sprintf("python = %q", filepath.Join(empty, "bin", "python"))
	nothingLeft := func() { equal(t, "what is left", l.backend.Leftovers(), nil) }
	noPoolLeft := func() {
		equal(t, "replicas", l.backend.Replicas(clusterName), nil)
		equal(t, "pools", l.status().Pools, nil)
	}
	var before []string
	l.run(
		l.step(cluster(`python = "/no/such/python"`)).fails(missing),
		l.step(cluster(`python = "no-such-python"`)).after(nothingLeft).fails(missing),
		l.step(cluster(noDask)).after(nothingLeft).fails(lacking),
		l.step(cluster(""), pool("cpu", "replicas = 2\npython = \"/no/such/python\"")).after(nothingLeft).fails(missing),
		l.step(cluster(""), pool("cpu", "replicas = 2\n"+noDask)).after(noPoolLeft).fails(lacking),
		l.ifProbed(l.step(cluster(""), pool("cpu", noDask), autoscaler("cpu", 0, 2, "")).after(noPoolLeft).fails(lacking)),
		l.step(cluster(""), pool("cpu", "replicas = 1")).after(noPoolLeft).then(func() { before = l.workers() }),
		l.ifHeadIsProbed(l.step(cluster(noDask), pool("cpu", "replicas = 1")).fails(lacking)),
		l.step(cluster(""), pool("cpu", "replicas = 1")).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestAWorkerThatCannotStartInItsMemoryLeavesNothingRunning(t *testing.T) {
	l := newLab(t)
	heavy := pool("cpu", "replicas = 1\nmemory = \"200MB\"\n"+preload(`sys.model = b"x" * 200_000_000`))
	l.run(
		l.step(cluster(""), heavy).fails("memory_too_small.*memory = .*Raise memory, or lower processes"),
		l.step(cluster("")).plansNothing().then(func() { equal(t, "replicas", l.backend.Replicas(clusterName), nil) }),
	)
}

func TestAPortInUseIsNamed(t *testing.T) {
	l, _ := localLab(t)
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	port := fmt.Sprint("scheduler_port = ", taken.Addr().(*net.TCPAddr).Port)
	l.run(l.step(cluster(port)).fails("port_unavailable.*[Aa]ddress already in use.*Set another scheduler_port"))
}

func TestANameInUseIsRefusedWithTheImportCommand(t *testing.T) {
	l := newLab(t)
	base := cluster("") + pool("fixed", "replicas = 1") + pool("cpu", "") + autoscaler("cpu", 0, 1, "")
	twin := func(block, label string) string { return strings.Replace(block, `" "`+label+`"`, `" "twin"`, 1) }
	var before []string
	l.run(
		// Twins in one apply are created at the same time, and the second must not adopt the first.
		l.step(cluster(""), twin(cluster(""), "main")).fails(`cluster "lab" already exists`),
		l.step(),
		l.step(base).then(func() { before = l.workers() }),
		l.step(base, twin(cluster(""), "main")).fails(`Choose another name.*terraform import dask_cluster.NAME '.*/clusters/lab'`),
		l.step(base, twin(pool("fixed", ""), "fixed")).fails(`terraform import dask_worker_pool.NAME '.*/pools/fixed'`),
		l.step(base, twin(autoscaler("cpu", 0, 1, ""), "cpu")).fails(`at most one.*terraform import dask_autoscaler.NAME '.*/autoscalers/cpu'`),
		l.step(base, autoscaler("fixed", 0, 1, "")).fails(`sets replicas = 1.*leave replicas out`),
		l.step(strings.Replace(base, pool("cpu", ""), pool("cpu", "replicas = 1"), 1)).fails(`has an autoscaler.*leave replicas out`),
		l.step(base).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestADamagedSpecIsAnErrorThatLosesNothing(t *testing.T) {
	l := newLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1")}
	id := l.cluster.ID().PoolID("cpu")
	var c *client
	var whole []byte
	l.run(
		l.step(config...).then(func() {
			c = l.client()
			c.scatterEverywhere()
		}),
		l.step(config...).after(func() {
			l.editRecord(id, func(data []byte) []byte {
				whole = data
				return data[:len(data)/2]
			})
			l.awaitProblem(spec.SpecDamaged)
		}).fails("spec_damaged.*pool.cpu.*cannot be read.*delete it and run terraform apply"),
		l.step(config...).after(func() {
			l.editRecord(id, func([]byte) []byte { return replacing(`"format": 1`, `"format": 99`)(whole) })
			output, code := l.daskctl("scale", id.String(), "0")
			matches(t, "daskctl scale", fmt.Sprint(output, code), "spec_too_new.*1$")
		}).fails("spec_too_new.*format 99.*Upgrade the provider"),
		l.step(config...).after(func() { l.editRecord(id, deleting) }).plans("dask_worker_pool.cpu", "Create").then(func() {
			c.expectScatteredData()
			equal(t, "starts", len(l.decisions("cpu", "start")), 1)
		}),
	)
}
