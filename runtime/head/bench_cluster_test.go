//go:build unix

package head_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/internal/rig"
)

// cluster has its head in a process that does nothing else.
type cluster struct {
	*testing.B
	entrance
	pools int
	head  *rig.Dialogue
	fleet *fleet
	api   *api.Client
}

func startCluster(b *testing.B, workers int) *cluster {
	software := spec.Software{Python: rig.Python(b), Env: map[string]string{"OPENBLAS_NUM_THREADS": "1"}}
	launches, toFleet := pipe(b)
	fromFleet, news := pipe(b)
	cmd := exec.Command(rig.Must(os.Executable()))
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), folderVariable+"="+b.TempDir()), []*os.File{toFleet, fromFleet}
	c := &cluster{B: b, pools: workers / workersPerPool, head: rig.StartDialogue(b, cmd)}
	c.entrance = rig.Ask[entrance](c.head, spec.Cluster{
		Name: fmt.Sprint("of", workers), Software: software, Engine: spec.EngineGo, CAVersion: 1, CertificateLifetime: "24h", RuntimeVersion: "0.1.0",
	})
	c.fleet, c.api = &fleet{dialHead: c.dial, news: json.NewEncoder(news)}, api.NewClient(rig.Must(pki.NewIdentity(c.Viewer)), c.dial)
	go c.fleet.serve(b.Context(), launches)
	return c
}

func pipe(b *testing.B) (from, to *os.File) {
	from, to, err := os.Pipe()
	rig.Must(0, err)
	b.Cleanup(func() { _, _ = from.Close(), to.Close() })
	return from, to
}

func (c *cluster) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", c.Control)
}

func (c *cluster) during(p phase, work func()) usage {
	rig.Ask[any](c.head, p)
	work()
	return rig.Ask[usage](c.head, nil)
}
