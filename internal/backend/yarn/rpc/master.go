// Package rpc lets a Go program be a YARN application master. It speaks the
// five calls of Hadoop's RPC that a master needs, and logs in with tokens only.
package rpc

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	// Values of FinalApplicationStatusProto.
	statusSucceeded = 1
	statusFailed    = 2

	finishInterval = 100 * time.Millisecond
)

var expectedResponseID = regexp.MustCompile(`expect responseId to be (\d+)`)

// Master is one application attempt's client of YARN. It is safe for
// concurrent use: calls to the ResourceManager take turns, and calls to
// NodeManagers wait for nothing else.
//
// A call tries each ResourceManager once, so during a failover it fails and
// the caller repeats it.
type Master struct {
	nodeTokens sync.Map // a token.Token for each Container.Node

	turn         wait.Turn // guards the fields below
	schedulers   *failover
	responseID   int64
	introduction wire.Builder // the last request to register
	registration Registration // the last answer to it, without Kept
}

// NewMaster takes the host:port of each ResourceManager's scheduler and the
// attempt's YARN_AM_RM_TOKEN. It connects only when called.
func NewMaster(schedulers []string, attempt token.Token) *Master {
	return &Master{turn: wait.NewTurn(), schedulers: &failover{addresses: slices.Clone(schedulers), token: attempt}}
}

// Register announces the master, with no port or page: those of a head change with it, and need a certificate.
//
// Registering twice succeeds, but YARN answers only once: the result is then
// the last one known without Kept, or zero if the only answer was lost. The
// tokens for the kept containers' nodes are lost with it, so a later attempt
// that gets zero does best to exit.
func (m *Master) Register(ctx context.Context, host string) (r Registration, err error) {
	err = m.turn.Do(ctx, func() (err error) {
		m.introduction = wire.Builder{}.Text(1, host).Int(2, -1).Text(3, "")
		r, err = m.register(ctx)
		return err
	})
	return r, err
}

func (m *Master) register(ctx context.Context) (Registration, error) {
	answer, err := m.schedulers.call(ctx, "registerApplicationMaster", m.introduction)
	if thrown(err, invalidRequest, "already registered") {
		return m.registration, nil
	} else if err != nil {
		return Registration{}, err
	}
	r := readRegistration(answer)
	m.keepNodeTokens(answer.Each(6))
	if answer.Err() != nil {
		return Registration{}, answer.Err()
	}
	m.responseID = 0
	m.registration = Registration{Queue: r.Queue}
	return r, nil
}

// Allocate is the heartbeat: it sends asks and releases and returns the news.
//
// A failed call loses no news and is safe to repeat. But it may have arrived,
// and then the next call gets its answer and has its own asks and releases
// ignored. So after an error, send everything outstanding until two calls in a
// row have succeeded, or simply send it with every call.
//
// One invalid Ask, such as one that no container can hold, fails the whole call.
func (m *Master) Allocate(ctx context.Context, asks []Ask, release []ContainerID) (a Allocation, err error) {
	var request wire.Builder
	for _, ask := range asks {
		request = request.Bytes(1, ask.message())
	}
	for _, id := range release {
		request = request.Bytes(2, id.message())
	}
	err = m.turn.Do(ctx, func() error {
		answer, err := m.schedulers.call(ctx, "allocate", request.Int(4, m.responseID))
		if err != nil {
			m.followResponseID(err)
			return err
		}
		news := readAllocation(answer)
		m.keepNodeTokens(answer.Each(9))
		replacement := token.FromMessage(answer.Nested(12))
		if answer.Err() != nil {
			return answer.Err()
		}
		if len(replacement.Identifier) > 0 {
			m.schedulers.token = replacement
		}
		a, m.responseID = news, answer.Int(2)
		return nil
	})
	return a, err
}

// followResponseID takes the id that a refusal implies, so that the next call
// is in step.
func (m *Master) followResponseID(err error) {
	if errors.Is(err, ErrUnregistered) {
		m.responseID = 0
	} else if match := expectedResponseID.FindStringSubmatch(err.Error()); match != nil {
		m.responseID, _ = strconv.ParseInt(match[1], 10, 32)
	}
}

// keepNodeTokens reads NMTokenProtos. YARN sends a node's token only with the
// first container there, and again when its key changes.
func (m *Master) keepNodeTokens(messages iter.Seq[wire.Message]) {
	for entry := range messages {
		m.nodeTokens.Store(readNode(entry.Nested(1)), token.FromMessage(entry.Nested(2)))
	}
}

// Finish ends the application for good, and YARN stops its containers. It
// waits until the outcome is stored, since a master that exits sooner may be
// started again. After a failover it registers again by itself.
func (m *Master) Finish(ctx context.Context, succeeded bool, diagnostics string) error {
	var status int64 = statusFailed
	if succeeded {
		status = statusSucceeded
	}
	request := wire.Builder{}.Text(1, diagnostics).Int(3, status)
	return m.turn.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		for accepted := false; ; {
			answer, err := m.schedulers.call(ctx, "finishApplicationMaster", request)
			switch {
			case err == nil && answer.Int(1) != 0, accepted && errors.Is(err, ErrAttemptGone):
				return nil
			case err == nil:
				accepted = true
			case errors.Is(err, ErrUnregistered) && m.introduction != nil:
				_, err = m.register(ctx)
			}
			if err != nil {
				return err
			}
			if !wait.For(ctx, finishInterval) {
				return context.Cause(ctx)
			}
		}
	})
}
