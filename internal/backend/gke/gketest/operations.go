package gketest

import (
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

// SetOperationTime is how long operations started from now on take; at first 100 ms.
func (s *Server) SetOperationTime(d time.Duration) { s.locked(func() { s.operationTime = d }) }

// SetBusy refuses all changes as GKE does during an operation of its own.
func (s *Server) SetBusy(busy bool) { s.locked(func() { s.busy = busy }) }

// FailNextOperation ends the next operation with this error, and leaves its node pool in the state ERROR.
func (s *Server) FailNextOperation(message string) { s.locked(func() { s.nextFailure = message }) }

func (s *Server) getOperation(path string, _ []byte) (proto.Message, *refusal) {
	operation := s.operations[strings.TrimPrefix(path, locationPath+"/operations/")]
	if operation == nil {
		return nil, notFound(path)
	}
	return operation, nil
}

// admitChange lets one operation run at a time, which is the strictest that GKE gets.
func (s *Server) admitChange(path string) *refusal {
	if s.cluster == nil || !strings.HasPrefix(path, clusterPath+"/") {
		return notFound(path)
	}
	if s.cluster.GetAutopilot().GetEnabled() {
		return refuse(code.Code_INVALID_ARGUMENT, "Autopilot node pools cannot be accessed or modified.")
	}
	running := s.runningOperation
	if s.busy {
		running = "operation-0-upgrade"
	}
	if running != "" {
		refused := refuse(code.Code_FAILED_PRECONDITION, "Cluster is running incompatible operation %s.", running)
		refused.reason = "CLUSTER_ALREADY_HAS_OPERATION"
		return refused
	}
	return nil
}

// change is what one operation does to a node pool.
type change struct {
	kind   containerpb.Operation_Type
	pool   *containerpb.NodePool
	during containerpb.NodePool_Status
	// apply runs with the server locked, and notify after it without. Either may be nil.
	apply  func()
	notify func(*containerpb.NodePool)
}

func (s *Server) start(c change) *containerpb.Operation {
	operation := &containerpb.Operation{
		Name:          fmt.Sprintf("operation-%d", len(s.operations)+1),
		OperationType: c.kind,
		Status:        containerpb.Operation_RUNNING,
		Location:      Location,
		TargetLink:    s.url + "/v1/" + clusterPath + "/nodePools/" + c.pool.Name,
	}
	s.operations[operation.Name], s.runningOperation, c.pool.Status = operation, operation.Name, c.during
	failure, elapsed := s.nextFailure, time.After(s.operationTime)
	s.nextFailure = ""
	s.running.Go(func() {
		select {
		case <-s.ctx.Done():
			return
		case <-elapsed:
		}
		if failure == "" {
			s.succeed(c)
		}
		s.locked(func() {
			if failure != "" {
				c.pool.Status = containerpb.NodePool_ERROR
				c.pool.Conditions = []*containerpb.StatusCondition{{CanonicalCode: code.Code_INTERNAL, Message: failure}}
				operation.Error = &status.Status{Code: int32(code.Code_INTERNAL), Message: failure}
			}
			operation.Status, s.runningOperation = containerpb.Operation_DONE, ""
		})
	})
	return operation
}

func (s *Server) succeed(c change) {
	var result *containerpb.NodePool
	s.locked(func() {
		c.pool.Status, c.pool.Conditions = containerpb.NodePool_RUNNING, nil
		if c.apply != nil {
			c.apply()
		}
		result = proto.CloneOf(c.pool)
	})
	if c.notify != nil {
		c.notify(result)
	}
}
