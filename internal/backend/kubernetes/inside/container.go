package inside

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

// dialTimeout is short because a head's pod that is gone does not refuse connections: it drops them.
const dialTimeout = 2 * time.Second

const serviceLag = 10 * time.Second

var linkSocket = filepath.Join(kube.LinkDir, "link")

// PrepareScratch returns the folder for daskd's files in a container that runs
// Python. It also gives that Python a home, if the image has none for its user.
func PrepareScratch() (string, error) {
	if isWritable(os.Getenv("HOME")) {
		return kube.ScratchDir, nil
	}
	home := filepath.Join(kube.ScratchDir, "home")
	return kube.ScratchDir, errors.Join(os.MkdirAll(home, 0o700), os.Setenv("HOME", home))
}

func isWritable(dir string) bool {
	if dir == "" {
		return false // CreateTemp would take that for the temporary folder
	}
	probe, err := os.CreateTemp(dir, ".daskd")
	return err == nil && errors.Join(probe.Close(), os.Remove(probe.Name())) == nil
}

// Replica is what a replica's pod was given.
type Replica struct {
	file    launchFile
	started time.Time
	dials   atomic.Int64
}

// ReadReplica reads the pod's Secret.
func ReadReplica() (*Replica, error) {
	r := &Replica{started: time.Now()}
	data, err := os.ReadFile(filepath.Join(kube.LaunchDir, kube.SecretKey))
	if err == nil {
		err = json.Unmarshal(data, &r.file)
	}
	return r, err
}

// Launch is what the head asked for.
func (r *Replica) Launch() backend.Launch { return r.file.Launch }

// Host is the address on which workers listen.
func (*Replica) Host() string { return podIP() }

// DialHead connects to the control API.
func (r *Replica) DialHead(ctx context.Context) (net.Conn, error) {
	address := r.file.Head
	// The Service lags behind a new head, but a pod's address may later be another's.
	if r.dials.Add(1) == 1 || time.Since(r.started) < serviceLag && r.dials.Load()%2 == 1 {
		address = r.file.FirstHead
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// AcceptScheduler waits for the scheduler's container. The socket is there only
// until then, so it is gone before any user's code runs.
func AcceptScheduler(ctx context.Context) (net.Conn, error) {
	if err := os.RemoveAll(linkSocket); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", linkSocket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	return listener.Accept()
}

// AwaitHead is the other end of AcceptScheduler.
func AwaitHead() net.Conn {
	for {
		if conn, err := net.Dial("unix", linkSocket); err == nil {
			return conn
		}
		time.Sleep(10 * time.Millisecond)
	}
}
