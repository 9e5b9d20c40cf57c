package rpc

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

var unregistered = throw("ApplicationMasterNotRegisteredException", "")

func testMaster(t *testing.T, schedulers ...string) *Master {
	m := NewMaster(schedulers, testToken)
	t.Cleanup(m.schedulers.disconnect)
	return m
}

func heartbeat(ctx context.Context, m *Master) error {
	_, err := m.Allocate(ctx, nil, nil)
	return err
}

func numbered(responseID int64) step { return step{answer: wire.Builder{}.Int(2, responseID)} }

// grant gives a container on a node, and the node's token.
func grant(node string) step {
	address := netip.MustParseAddrPort(node)
	id := wire.Builder{}.Text(1, address.Addr().String()).Int(2, int64(address.Port()))
	nodeToken := wire.Builder{}.Text(1, "node").Bytes(2, testToken.Password)
	return step{answer: wire.Builder{}.
		Bytes(3, wire.Builder{}.Bytes(2, id).Text(6, "container token")).
		Bytes(9, wire.Builder{}.Bytes(1, id).Bytes(2, nodeToken))}
}

func TestResponseIDs(t *testing.T) {
	address, requests := script(t,
		numbered(1),
		hangUp, numbered(2),
		step{answer: numbered(3).answer.Text(3, "\x0a\x7f")}, // a malformed container
		unregistered,
		throw(invalidRequest, "Invalid responseId in AllocateRequest: expect responseId to be 26 but get 0"),
		numbered(27))
	m := testMaster(t, address)
	for i, succeeds := range []bool{true, true, false, false, false, true} {
		if err := heartbeat(t.Context(), m); (err == nil) != succeeds {
			t.Fatalf("call %d gave %v", i, err)
		}
	}
	for i, want := range []int64{0, 1, 1, 2, 2, 0, 26} {
		if got := (<-requests).Int(4); got != want {
			t.Errorf("request %d has id %d, want %d", i, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		refusal step
		want    error
	}{
		{unregistered, ErrUnregistered},
		{throw("ApplicationAttemptNotFoundException", ""), ErrAttemptGone},
		{throw("SecretManager$InvalidToken", ""), ErrAttemptGone},
		{throw(invalidRequest, "Application doesn't exist in cache"), ErrAttemptGone},
		{throw("InvalidResourceRequestException", "too large"), nil},
	} {
		address, _ := script(t, c.refusal)
		err := heartbeat(t.Context(), testMaster(t, address, address))
		if _, ok := errors.AsType[*RemoteError](err); !ok {
			t.Errorf("%v came back as %v", c.refusal.err, err)
		}
		for _, known := range []error{ErrUnregistered, ErrAttemptGone} {
			if errors.Is(err, known) != errors.Is(c.want, known) {
				t.Errorf("%v came back as %v", c.refusal.err, err)
			}
		}
	}
}

func TestRegisteringTwice(t *testing.T) {
	address, _ := script(t, step{answer: recorded("registration")}, throw(invalidRequest, "Application Master is already registered : a"))
	m := testMaster(t, address)
	first, second := must(m.Register(t.Context(), "")), must(m.Register(t.Context(), ""))
	if second.Queue != first.Queue || second.Kept != nil {
		t.Errorf("got %+v", second)
	}
	if _, ok := m.nodeTokens.Load(first.Kept[0].Node); !ok {
		t.Error("the token for a kept container's node was dropped")
	}
}

func TestRolledOverTokenIsKept(t *testing.T) {
	address, _ := script(t, step{answer: recorded("rolled")})
	m := testMaster(t, address)
	must(m.Allocate(t.Context(), nil, nil))
	if got := m.schedulers.token; got.Kind != "YARN_AM_RM_TOKEN" || len(got.Password) != 20 {
		t.Errorf("holds the %v", got)
	}
}

func TestServerMustKnowThePassword(t *testing.T) {
	address, _ := script(t)
	m := NewMaster([]string{address}, token.Token{Password: []byte("another")})
	if err := heartbeat(t.Context(), m); err == nil || !strings.Contains(err.Error(), "did not prove") {
		t.Errorf("got %v", err)
	}
}

func TestActiveSchedulerIsFoundAndRemembered(t *testing.T) {
	dead, _ := script(t, hangUp)
	standby, _ := script(t, throw("StandbyException", ""))
	active, _ := script(t, numbered(1), numbered(2))
	m := testMaster(t, dead, standby, active)
	must(m.Allocate(t.Context(), nil, nil))
	must(m.Allocate(t.Context(), nil, nil))
}

func TestSilentSchedulerCostsOneCall(t *testing.T) {
	frozen, requests := silent(t)
	active, _ := script(t, numbered(1))
	m := testMaster(t, frozen, active)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-requests; cancel() }()
	if err := heartbeat(ctx, m); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(m.Allocate(t.Context(), nil, nil))
}

func TestAnEndedContextEndsAWait(t *testing.T) {
	frozen, requests := silent(t)
	m := testMaster(t, frozen)
	stuck := make(chan error)
	first, giveUp := context.WithCancel(t.Context())
	go func() { stuck <- heartbeat(first, m) }()
	<-requests
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := m.Finish(ctx, true, ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a call that waited its turn gave %v", err)
	}
	giveUp()
	if err := <-stuck; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFinishRegistersAgainAndWaits(t *testing.T) {
	notYet, stored := step{}, step{answer: wire.Builder{}.Int(1, 1)}
	address, requests := script(t, step{}, unregistered, step{}, notYet, stored)
	m := testMaster(t, address)
	must(m.Register(t.Context(), "host"))
	if err := m.Finish(t.Context(), false, "why"); err != nil || len(requests) != 5 {
		t.Fatalf("got %v after %d calls", err, len(requests))
	}
	for _, want := range []string{"host", "why", "host", "why", "why"} {
		if r := <-requests; r.Text(1) != want {
			t.Errorf("%s with %q, want %q", r.method, r.Text(1), want)
		}
	}
}

func TestStartAndStop(t *testing.T) {
	refusal := wire.Builder{}.Bytes(2, wire.Builder{}.Text(1, "no").Text(3, "org.YarnException"))
	node, requests := script(t, step{}, step{answer: wire.Builder{}.Bytes(3, refusal)}, step{}, step{answer: wire.Builder{}.Bytes(2, refusal)})
	scheduler, _ := script(t, grant(node))
	m := testMaster(t, scheduler)
	c := must(m.Allocate(t.Context(), nil, nil)).Granted[0]
	start := func() error { return m.Start(t.Context(), c, Launch{Command: "true"}) }
	stop := func() error { return m.Stop(t.Context(), c) }
	for _, call := range []func() error{start, stop} {
		if err := call(); err != nil {
			t.Error(err)
		}
		if err := call(); !thrown(err, "YarnException", "no") {
			t.Errorf("a refusal came back as %v", err)
		}
	}
	if r := <-requests; r.user != "node" || r.Nested(1).Text(2) != "container token" || r.Nested(1).Nested(1).Text(5) != "true" {
		t.Errorf("started as %s with %q", r.user, r.Bytes(1))
	}
	if m.Start(t.Context(), Container{Node: node}, Launch{}) == nil || m.Stop(t.Context(), Container{}) == nil {
		t.Error("accepted a container that was never granted")
	}
}

func TestSlowNodeDoesNotDelayTheHeartbeat(t *testing.T) {
	node, requests := silent(t)
	scheduler, _ := script(t, grant(node), numbered(2))
	m := testMaster(t, scheduler)
	c := must(m.Allocate(t.Context(), nil, nil)).Granted[0]
	stuck := make(chan error)
	ctx, giveUp := context.WithCancel(t.Context())
	go func() { stuck <- m.Start(ctx, c, Launch{}) }()
	<-requests
	must(m.Allocate(t.Context(), nil, nil))
	giveUp()
	if err := <-stuck; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
