package gke_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
)

// cancelAfter is a context that ends once a method has been called so many times.
func (w world) cancelAfter(method string, calls int) context.Context {
	ctx, cancel := context.WithCancel(w.within(20 * time.Second))
	go func() {
		defer cancel()
		for w.Calls(method) < calls && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	return ctx
}

func TestOtherOperationsAreWaitedOut(t *testing.T) {
	w := newWorld(t)
	for range 8 {
		w.RefuseNext("CreateNodePool", code.Code_RESOURCE_EXHAUSTED, "Too many operations: cluster hits the concurrent operations quota 5.")
		w.RefuseNext("DeleteNodePool", code.Code_FAILED_PRECONDITION, "Operation operation-1 is currently upgrading cluster c.")
	}
	succeed(t, w.ensure(cpuPool()))
	w.wantNodePools(nameOf(cpuPool()))
	succeed(t, w.host().Remove(t.Context(), "dask-", ""))
	w.wantNodePools()
}

func TestAWaitThatEndsSaysWhatItWasFor(t *testing.T) {
	w := newWorld(t)
	w.SetBusy(true)
	err := w.host().Ensure(w.cancelAfter("CreateNodePool", 9), namespace, cluster, cpuPool())
	wantError(t, err, "creating the GKE node pool", "incompatible operation operation-0-upgrade")
	equal(t, "wraps the context's error", errors.Is(err, context.Canceled), true)

	w.SetBusy(false)
	w.SetOperationTime(time.Hour)
	err = w.host().Ensure(w.cancelAfter("GetOperation", 2), namespace, cluster, cpuPool())
	wantError(t, err, "operation-1 has not ended")

	created := w.Calls("CreateNodePool")
	err = w.host().Ensure(w.cancelAfter("GetCluster", w.Calls("GetCluster")+3), namespace, cluster, cpuPool())
	wantError(t, err, "which is PROVISIONING")
	equal(t, "creations", w.Calls("CreateNodePool"), created)
}

func TestOurOperationsRunOneAtATime(t *testing.T) {
	w := newWorld(t)
	w.SetOperationTime(20 * time.Millisecond)
	host := w.host()
	var callers sync.WaitGroup
	for i := range 5 {
		callers.Go(func() {
			if err := host.Ensure(t.Context(), namespace, cluster, poolOf(fmt.Sprint("p", i), "e2-small")); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	equal(t, "node pools", len(w.NodePools()), 5)
	equal(t, "creations", w.Calls("CreateNodePool"), 5)
}

func TestACallWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.SetOperationTime(50 * time.Millisecond)
	w.LoseNextAnswer("CreateNodePool")
	succeed(t, w.ensure(cpuPool()))
	equal(t, "status", w.NodePools()[0].Status, pb.NodePool_RUNNING)
	w.LoseNextAnswer("DeleteNodePool")
	succeed(t, w.host().Remove(t.Context(), "dask-", ""))
	w.wantNodePools()
	equal(t, "changes", w.changes(), 2)
}

func TestBriefOutagesAreRiddenOut(t *testing.T) {
	w := newWorld(t)
	for _, method := range []string{"GetCluster", "CreateNodePool", "GetOperation"} {
		w.RefuseNext(method, code.Code_INTERNAL, "Internal error encountered.")
	}
	succeed(t, w.ensure(cpuPool()))
	w.wantNoDrift(cpuPool())
}

func TestRefusalsThatLastEndTheWait(t *testing.T) {
	for c, wantCalls := range map[code.Code]int{
		code.Code_INVALID_ARGUMENT: 1, code.Code_PERMISSION_DENIED: 1, code.Code_FAILED_PRECONDITION: 7, code.Code_INTERNAL: 7,
	} {
		w := newWorld(t)
		for range 20 {
			w.RefuseNext("CreateNodePool", c, "GKE's own words.")
		}
		wantError(t, w.ensure(cpuPool()), "creating the GKE node pool "+nameOf(cpuPool()), "GKE's own words.")
		equal(t, c.String(), w.Calls("CreateNodePool"), wantCalls)
	}
}

func TestAFailedOperationIsReportedAndThenRepaired(t *testing.T) {
	w := newWorld(t)
	w.FailNextOperation("Quota 'CPUS' exceeded")
	wantError(t, w.ensure(cpuPool()), "operation-1 failed: Quota 'CPUS' exceeded")
	w.wantDrift(cpuPool(), "has failed: Quota 'CPUS' exceeded")
	succeed(t, w.ensure(cpuPool()))
	w.wantNoDrift(cpuPool())

	w.FailNextOperation("Instance is protected")
	wantError(t, w.host().Remove(t.Context(), "dask-", ""), "deleting the GKE node pool", "Instance is protected")
}

func TestANodePoolThatIsBornFailedIsNotMadeForever(t *testing.T) {
	w := newWorld(t)
	w.OnNodePool(func(created *pb.NodePool) {
		w.EditNodePool(created.Name, func(p *pb.NodePool) {
			p.Status, p.Conditions = pb.NodePool_RUNNING_WITH_ERROR, []*pb.StatusCondition{{Message: "no capacity"}}
		})
	}, nil)
	wantError(t, w.ensure(cpuPool()), "has failed: no capacity")
	equal(t, "changes", w.changes(), 1)
}

func TestAStepWithNoEffectIsNotRepeatedForever(t *testing.T) {
	w := newWorld(t)
	w.OnNodePool(func(created *pb.NodePool) { w.DeleteNodePool(created.Name) }, nil)
	wantError(t, w.ensure(cpuPool()), "had no effect")
	equal(t, "changes", w.changes(), 1)
}
