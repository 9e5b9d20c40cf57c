//go:build unix

package scheduler

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const testPatience = rig.Patience

var eventually = rig.Eventually

func must[T any](value T, err error) T { return rig.Must(value, err) }

// cluster is what peers need to reach a scheduler of either engine.
type cluster struct {
	testing.TB
	config    engine.SchedulerConfig
	authority *pki.Authority
	replica   *pki.Identity
	// info is set by whoever starts the scheduler.
	info engine.Info
}

func newCluster(t testing.TB, engineName string, settings map[string]string) *cluster {
	python := rig.Python(t)
	c := &cluster{TB: t, authority: must(pki.NewAuthority("test", 1, time.Now()))}
	c.replica = must(pki.NewIdentity(c.credentials(pki.Replica)))
	c.config = engine.SchedulerConfig{
		Engine: engineName, Hosts: []string{rig.Loopback}, Credentials: c.credentials(pki.Scheduler),
		Software: spec.Software{Python: python, Config: settings, Env: map[string]string{"OPENBLAS_NUM_THREADS": "1"}},
	}
	return c
}

func (c *cluster) credentials(role pki.Role) pki.Bundle {
	return must(c.authority.Issue(role, string(role), time.Now(), time.Hour))
}

// socket has had no handshake.
func (c *cluster) socket() net.Conn {
	socket := must(net.Dial("tcp", strings.TrimPrefix(c.info.Address, "tls://")))
	c.Cleanup(func() { _ = socket.Close() })
	return socket
}

func (c *cluster) secure(socket net.Conn) net.Conn {
	return tls.Client(socket, c.replica.Dialer(pki.Scheduler))
}

func (c *cluster) dial() *wire.Conn { return must(wire.Greet(c.secure(c.socket()))) }

type realClient struct{ run func(code string) any }

func (c *cluster) realClient() realClient {
	return realClient{rig.StartClient(c.TB, c.info.Address, c.credentials(pki.Client)).Run}
}

type faults struct {
	deaf, withholds, cutOff bool
	raises                  int
}

type simWorker struct {
	address string
	stream  *wire.Conn
	counts  func() (held, finished, fetches int)
	gathers func() int
	stop    func()
}

func (c *cluster) simWorker(f faults) *simWorker {
	config := engine.WorkerConfig{Scheduler: c.info.Address, Identity: c.replica}
	w := must(rig.StartWorker(c.Context(), config, rig.Faults{Deaf: f.deaf, Withholds: f.withholds, CutOff: f.cutOff, Raises: f.raises}))
	return &simWorker{w.Address, w.Stream, w.Counts, w.Gathers, w.Stop}
}
