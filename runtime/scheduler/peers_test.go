//go:build unix

package scheduler

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// scene is a Go scheduler in this process, with a real Client and one sound worker.
type scene struct {
	*cluster
	server *server
	client realClient
	sound  *simWorker

	logLock sync.Mutex
	log     bytes.Buffer
}

// newScene's goroutines have the test's name for a label, as do all that they start.
func newScene(t *testing.T) *scene { return newSceneWith(t, "distributed.comm.timeouts.connect", "5s") }

func newSceneWith(t *testing.T, setting, value string) *scene {
	s := &scene{cluster: newCluster(t, "go", map[string]string{setting: value})}
	t.Parallel()
	started := make(chan error)
	go func() {
		pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("scheduler", t.Name())))
		running, err := Starter(t.TempDir(), hclog.New(&hclog.LoggerOptions{Output: &s.log, Mutex: &s.logLock}))(t.Context(), s.config)
		s.server, _ = running.(*server)
		started <- err
	}()
	must(0, <-started)
	t.Cleanup(s.server.Close)
	go discardLoads(s.server)
	s.info = s.server.Info()
	s.sound, s.client = s.simWorker(faults{}), s.realClient()
	s.expectService()
	return s
}

// goroutines counts those of the scheduler's that are within a function.
func (s *scene) goroutines(function string) (total int) {
	var profile bytes.Buffer
	must(0, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	_, stacks, _ := strings.Cut(profile.String(), "\n")
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		if count := 0; strings.Contains(stack, fmt.Sprintf(`"scheduler":%q`, s.Name())) && strings.Contains(stack, function) {
			must(fmt.Sscan(stack, &count))
			total += count
		}
	}
	return total
}

func (s *scene) expect(code string, want any) {
	s.Helper()
	if got := s.client.run(code); got != want {
		s.Fatalf("%s gave %v, want %v", code, got, want)
	}
}

func (s *scene) expectService() {
	s.Helper()
	s.expect(fmt.Sprintf("len(c.gather(c.map(abs, range(20), pure=False, workers=%q)))", s.sound.address), 20.0)
}

// await tries a condition under the scheduler's lock.
func (s *scene) await(what string, holds func() bool) {
	s.Helper()
	eventually(s, what, func() (held bool) {
		s.server.with(func() { held = holds() })
		return held
	})
}

// deafClient opens a stream, and never reads it.
func (s *scene) deafClient(id string) *wire.Conn {
	conn := s.dial()
	must(conn.Call(wire.Map{"op": "register-client", "client": id, "versions": wire.Map{}}))
	s.await("the client was known", func() bool { return s.server.clients[id] != nil })
	return conn
}

func TestAClientThatNeverReadsMissesEventsAndHoldsUpNobody(t *testing.T) {
	s := newSceneWith(t, "distributed.comm.timeouts.tcp", "1s")
	stream := s.deafClient("deaf")
	must(0, stream.Send([]any{wire.Map{"op": "subscribe-topic", "topic": "news"}}))
	var deaf *client
	s.await("it had subscribed", func() bool {
		deaf = s.server.clients["deaf"]
		return s.server.topics.named("news").subscribers[deaf]
	})
	const eventBytes = 1 << 20
	event := wire.Pickled{Header: wire.PickledHeader(make([]byte, eventBytes), 0)}
	for range 3 * mostUnsentEvents / eventBytes {
		s.server.with(func() { s.server.publish(event, "news") })
	}
	s.server.with(func() {
		if deaf.missed == 0 || deaf.mail.heldBytes() > mostUnsentEvents+2*eventBytes {
			t.Errorf("it missed %d events, and %d bytes wait for it", deaf.missed, deaf.mail.heldBytes())
		}
	})
	s.expectService()

	time.Sleep(3 * s.server.dask.TCPTimeout)
	for events := 0; events < mostUnsentEvents/eventBytes/2; {
		batch, err := stream.Receive()
		if err != nil {
			t.Fatal("a client that was only busy lost its stream:", err)
		}
		events += batch.Len()
	}
}

func TestAClientIsReadWhileItsGraphIsExpanded(t *testing.T) {
	s := newScene(t)
	s.client.run(fmt.Sprintf(`import os, time
		gate = %q
		class Slow: __reduce__ = lambda _: (os.system, (f"while [ -d {gate} ]; do sleep 0.1; done",))
		slow = c.submit(id, Slow(), pure=False)
		while c.scheduler_comm.buffer: time.sleep(0.01)
		large = c.submit(len, bytes(2**26), pure=False)`, t.TempDir()))
	eventually(t, "more was taken than a socket holds", func() bool {
		return s.client.run("c.scheduler_comm.byte_count > 2**26 and not c.scheduler_comm.comm.stream.writing()") == true
	})
	s.expect("slow.done()", false)
	s.expect("os.rmdir(gate); len(wait([slow, large]).done)", 2.0)
}

// expectCutOff tells the scheduler's doing from the kernel's, which may also give up on a peer.
func (s *scene) expectCutOff(peer string) {
	s.Helper()
	s.logLock.Lock()
	log := s.log.String()
	s.logLock.Unlock()
	if !strings.Contains(log, "does not read was cut off: peer="+peer) {
		s.Errorf("the scheduler's log has only:\n%s", log)
	}
	s.expectService()
}

// lowBound spares the tests a gigabyte each.
const lowBound = 2 << 20

func TestAClientThatNeverReadsItsErrorsIsCutOff(t *testing.T) {
	s := newScene(t)
	s.server.with(func() { s.server.mostUnsent = lowBound })
	failing := s.simWorker(faults{raises: 1 << 20})
	deaf := s.deafClient("deaf")
	s.client.run(fmt.Sprintf("failed = c.map(abs, range(4), key=[f'bad-{i}' for i in range(4)], workers=%q); wait(failed) and None", failing.address))
	keys := []string{"bad-0", "bad-1", "bad-2", "bad-3"}
	eventually(t, "its connection broke", func() bool {
		s.expectService()
		return deaf.Send([]any{wire.Map{"op": "client-desires-keys", "keys": keys}}) != nil
	})
	s.await("it was cut off", func() bool { return s.server.clients["deaf"] == nil })
	s.expectCutOff("deaf")
}

func TestAWorkerThatNeverReadsIsCutOffThoughItsTasksAreFreed(t *testing.T) {
	s := newScene(t)
	s.server.with(func() { s.server.mostUnsent = lowBound })
	deaf := s.simWorker(faults{deaf: true})
	eventually(t, "it was cut off", func() (gone bool) {
		s.client.run(fmt.Sprintf("stuck = c.submit(len, bytes(2**21), pure=False, workers=%q)", deaf.address))
		s.expectService()
		s.client.run("del stuck")
		s.server.with(func() { gone = s.server.worker(deaf.address) == nil })
		return gone
	})
	s.expectCutOff(deaf.address)
}

func TestWhatTasksShareCountsOnceAgainstTheirWorker(t *testing.T) {
	m, shared := newMailbox(nil), make([]byte, 1<<20)
	for range 100 {
		m.post(wire.Map{"run_spec": wire.Pickled{Header: wire.PickledHeader(nil, 1), Buffers: [][]byte{shared}}})
	}
	if held := m.heldBytes(); held < len(shared) || held > 2*len(shared) {
		t.Errorf("it holds %d bytes, want about %d", held, len(shared))
	}
}

func TestAWorkerThatWithholdsDataHoldsUpOnlyThoseWhoWantIt(t *testing.T) {
	s := newScene(t)
	mean := s.simWorker(faults{withholds: true})
	s.await("it was running", func() bool { return s.server.worker(mean.address).status == statusRunning })
	s.client.run(fmt.Sprintf(`from concurrent.futures import ThreadPoolExecutor
		other = connect()
		withheld = other.submit(abs, 0, key="withheld", workers=%q, allow_other_workers=True)
		result = ThreadPoolExecutor().submit(withheld.result)`, mean.address))
	asked := func(times int) {
		eventually(t, "it was asked", func() bool { _, _, fetches := mean.counts(); return fetches == times })
	}
	asked(1)
	s.expectService()
	s.expect("result.done()", false)

	impatient := s.dial()
	must(0, impatient.Send(wire.Map{"op": "gather", "keys": []string{"withheld"}}))
	asked(2)
	_ = impatient.Close()
	eventually(t, "a gather ended with its caller", func() bool { return s.goroutines(").fetch") == 1 })

	must(s.dial().Call(wire.Map{"op": "unregister", "address": mean.address}))
	s.expect("result.result()", 0.0)
}

func (s *scene) expectHangUp(conn net.Conn) {
	s.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(testPatience))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		s.Fatal("the scheduler did not hang up")
	}
}

func TestAPeerThatNeverFinishesItsHandshakeIsDropped(t *testing.T) {
	s := newScene(t)
	silent, halfway := s.socket(), s.secure(s.socket())
	must(halfway.Write([]byte{1}))
	s.expectService()
	s.expectHangUp(silent)
	s.expectHangUp(halfway)
}

func TestAMessagePastALimitIsRefusedAtOnce(t *testing.T) {
	s := newScene(t)
	// Only the start of the first two is sent, so their refusal cannot wait for the rest.
	words := func(values ...uint64) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }
	deep := append(bytes.Repeat([]byte{0x91}, wire.MaxNesting+1), 0)
	for reason, start := range map[string][]byte{
		"frames": words(0, wire.MaxFrames+1),
		"GiB":    words(0, 1, wire.MaxMessageBytes+1),
		"nested": append(words(0, 1, uint64(len(deep))), deep...),
	} {
		for _, conn := range []*wire.Conn{s.dial(), s.deafClient(reason)} {
			must(conn.Write(start))
			if reply := must(conn.Receive()).String(); !strings.Contains(reply, reason) {
				t.Errorf("the refusal does not say %q: %s", reason, reply)
			}
			s.expectHangUp(conn)
		}
		w := s.simWorker(faults{})
		s.await("it was running", func() bool { return s.server.worker(w.address).status == statusRunning })
		must(w.stream.Write(start))
		s.await("it was removed", func() bool { return s.server.worker(w.address) == nil })
	}
	s.expectService()
}

func TestGoroutinesEndWithTheirPeersAndWithTheScheduler(t *testing.T) {
	s := newScene(t)
	// The count may include a few that are on their way out.
	const crowd = 20
	before := s.goroutines("scheduler.(*server)")
	var conns []net.Conn
	for i := range crowd {
		conns = append(conns, s.deafClient(fmt.Sprint("client-", i)), s.simWorker(faults{}).stream, s.socket())
	}
	if during := s.goroutines("scheduler.(*server)"); during < before+crowd {
		t.Fatalf("there were %d goroutines, and with a crowd only %d", before, during)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	eventually(t, "the peers' goroutines ended", func() bool { return s.goroutines("scheduler.(*server)") <= before })

	s.deafClient("last")
	s.simWorker(faults{deaf: true})
	s.server.Close()
	eventually(t, "all goroutines ended", func() bool { return s.goroutines("/runtime/scheduler") == 0 })
}
