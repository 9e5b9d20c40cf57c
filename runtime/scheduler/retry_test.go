//go:build unix

package scheduler

import (
	"bytes"
	"testing"

	"github.com/daskform/terraform-provider-dask/runtime/scheduler/side"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

func TestAResultThatMayHaveOvertakenTheReplyToRetryIsToldOnceMore(t *testing.T) {
	s := &server{state: state.New(state.Defaults(), outbox{}), dask: &side.Hello{}, clients: map[string]*client{}}
	c := &client{mail: newMailbox(func() {})}
	s.addClient(c, "busy")
	w := s.state.AddWorker(state.WorkerInfo{Address: "tls://127.0.0.1:1"})
	w.Link = &worker{Worker: w, mail: newMailbox(func() {})}
	s.state.SetRunning(w, true)

	key := wire.TextKey("flaky")
	s.state.Submit(c.Client, &state.Graph{Nodes: []state.Node{{Key: key, Spec: wire.Pickled{Header: wire.PickledHeader(nil, 0)}}}, Wanted: []int32{0}})
	s.state.Dispatch()
	s.state.Fail(w, []byte(key), s.state.Task(key).Run, wire.Encode("failed"), wire.Encode(nil))
	if _, err := s.retry(call{Value: wire.Encode(wire.Map{"keys": []wire.Key{key}, "client": c.ID})}); err != nil {
		t.Fatal(err)
	}
	s.state.Dispatch()
	s.state.Finish(w, []byte(key), state.Result{Run: s.state.Task(key).Run})

	for _, beat := range []struct{ at, told int }{{0, 1}, {5, 2}, {10, 2}} {
		s.state.Now = float64(beat.at)
		s.takeClientMessage(c, "heartbeat-client", wire.Value{})
		if told := bytes.Count(c.mail.Head, []byte("key-in-memory")); told != beat.told {
			t.Errorf("after a heartbeat at %d s the client had been told %d times, want %d", beat.at, told, beat.told)
		}
	}
}
