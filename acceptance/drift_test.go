//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestSpecsChangedOutsideTerraformPlanARepair(t *testing.T) {
	l := newLab(t)
	var c *client
	config := []string{cluster(""), pool("cpu", "replicas = 1"), pool("auto", ""), autoscaler("auto", 0, 2, ""), allDataSources("cpu")}
	id := l.cluster.ID()
	intact := func() { c.expectScatteredData() }
	l.run(
		l.step(config...).then(func() {
			c = l.client()
			c.scatterEverywhere()
		}),
		l.step(config...).after(func() {
			output, code := l.daskctl("scale", l.poolID("cpu"), "2")
			equal(t, output, code, 0)
			l.awaitSize("cpu", 2)
			l.editRecord(id.PoolID("auto").AutoscalerID(), replacing(`"max_replicas": 2`, `"max_replicas": 9`))
			l.editRecord(id, replacing(`"ca_version": 1`, `"ca_version": 2`))
		}).plans("dask_worker_pool.cpu", "Update").plans("dask_autoscaler.auto", "Update").plans("dask_cluster.main", "Update").
			has("data.dask_cluster.main", "workers", "1").then(intact),
		l.step(config...).after(func() {
			l.editRecord(id, deleting)
			l.editRecord(id.PoolID("cpu"), deleting)
			l.editRecord(id.PoolID("auto").AutoscalerID(), deleting)
			l.status()
		}).plans("dask_cluster.main", "Update").plans("dask_worker_pool.cpu", "Create").plans("dask_autoscaler.auto", "Create").then(intact),
	)
}

func TestADeadHeadIsRepairedAndDestroyedWithEveryDataSourcePresent(t *testing.T) {
	l := newLab(t)
	config := []string{cluster(""), pool("cpu", ""), autoscaler("cpu", 2, 3, ""), allDataSources("cpu")}
	// Terraform puts off reading a data source that refers to the cluster under repair. These do not.
	unreferenced := slices.Concat(config, []string{fmt.Sprintf(`
data "dask_cluster" "by_id" { id = %[1]q }
data "dask_cluster" "named" {
  name             = %[2]q
  wait_for_workers = 2
}
data "dask_workers" "by_id" { cluster_id = %[1]q }
data "dask_credentials" "by_id" { cluster_id = %[1]q }`, l.id(), clusterName)})
	var before []string
	kill := func() {
		before = l.backend.Replicas(clusterName)
		l.backend.KillHead(clusterName)
		l.eventually("the head is dead", func() bool { return !l.status().Running })
	}
	refresh := &step{lab: l, TestStep: resource.TestStep{RefreshState: true, ExpectNonEmptyPlan: true}}
	dead := []string{"workers", "0", "threads", "0", "memory_bytes", "0", "problems.0.code", "head_dead"}
	destroy := l.step(unreferenced...).after(kill)
	destroy.Destroy = true
	l.run(
		l.step(config...),
		l.step(unreferenced...),
		refresh.after(kill).planWarns("head_dead.*Run terraform apply").has("dask_cluster.main", "health", "head_dead").
			has("data.dask_worker_pool.cpu", dead...).has("data.dask_cluster.by_id", dead...).has("data.dask_cluster.named", dead...).
			has("data.dask_workers.by_id", "workers.#", "0", "problems.0.code", "head_dead"),
		l.step(unreferenced...).plans("dask_cluster.main", "Update").plans("dask_worker_pool.cpu", "NoOp").
			has("data.dask_cluster.main", "workers", "2", "problems.#", "0").
			then(func() {
				// YARN ends the containers of an application that has ended.
				equal(t, "the replicas are the same", slices.Equal(l.backend.Replicas(clusterName), before), backendName != spec.YARN)
			}),
		destroy.then(func() { equal(t, "what destroy left", l.backend.Leftovers(), nil) }),
	)
}

func TestAnOutageIsAnErrorAndNoDeletion(t *testing.T) {
	l := newLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1")}
	var before []string
	var endOutage func()
	l.run(
		l.step(config...).then(func() { before = l.workers() }),
		l.step(config...).after(func() {
			endOutage = l.backend.Outage(clusterName)
			l.awaitProblem("backend_failing")
		}).fails("reading the stored specs"),
		l.step(config...).after(func() { endOutage() }).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestAPlanWritesNothingAndExitsWithTwoOnDrift(t *testing.T) {
	l := newLab(t)
	terraform := l.cli(cluster(""), pool("cpu", "replicas = 0"), allDataSources("cpu"))
	plan := func(code int) {
		t.Helper()
		before := l.backend.Fingerprint(clusterName)
		terraform.exits(code, "plan -detailed-exitcode")
		equal(t, "the backend after a plan", l.backend.Fingerprint(clusterName), before)
	}
	plan(2)
	terraform.apply()
	plan(0)
	l.backend.KillHead(clusterName)
	plan(2)
	terraform.apply()
	plan(0)
	terraform.destroy()
}

// manyPools is a cluster with n idle pools, each with an autoscaler and a data source.
func manyPools(n int) []string {
	return []string{
		cluster(""), pool("p", fmt.Sprintf("count = %d\nname = \"p${count.index}\"", n)),
		autoscaler("p", 0, 1, fmt.Sprintf("count = %d\npool_id = dask_worker_pool.p[count.index].id", n)),
		fmt.Sprintf("data \"dask_worker_pool\" \"p\" {\ncount = %d\nid = dask_worker_pool.p[count.index].id\n}", n),
	}
}

// planReads returns steps that count the backend calls of a no-change plan.
func (l *lab) planReads(pools int, reads *int64) []*step {
	plan := l.step(manyPools(pools)...).plansNothing()
	plan.ConfigPlanChecks.PreApply = append(plan.ConfigPlanChecks.PreApply, afterPlan(func() { *reads = l.spy.reads.Load() }))
	return []*step{l.step(manyPools(pools)...), plan}
}

type afterPlan func()

func (f afterPlan) CheckPlan(context.Context, plancheck.CheckPlanRequest, *plancheck.CheckPlanResponse) {
	f()
}

func TestAPlanAsksTheBackendNoMoreForFiftyPoolsThanForOne(t *testing.T) {
	l := newLab(t)
	var one, fifty int64
	l.run(append(l.planReads(1, &one), l.planReads(50, &fifty)...)...)
	if one == 0 || fifty != one {
		t.Errorf("a plan made %d backend calls for one pool and %d for fifty", one, fifty)
	}
}
