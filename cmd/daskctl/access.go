package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/clientconfig"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// accessFlags are those of run and connect.
type accessFlags struct{ anyVersions, dashboard bool }

func (f *accessFlags) addTo(command *cobra.Command) {
	command.Flags().BoolVar(&f.anyVersions, "any-versions", false, "let a Client connect even if its Python or Dask is not the cluster's")
	command.Flags().BoolVar(&f.dashboard, "dashboard", false, "make Client.dashboard_link a link that works, token included")
}

// withAccess keeps the cluster's current certificate in a private folder, and
// a tunnel open if its backend needs one, for as long as use runs.
func withAccess(ctx context.Context, cluster manage.Cluster, flags accessFlags, use func(clientconfig.Settings) error) error {
	// A Client would wait half a minute for a dead head, and then not say why.
	status, err := cluster.Status(ctx)
	if err != nil {
		return err
	}
	if !status.Running {
		return status.Problems[0]
	}
	access, err := cluster.Access(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "daskctl-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	settings, err := clientconfig.WriteFiles(dir, access)
	if err != nil {
		return err
	}

	// Only on request, since a notebook saves the link that it shows, where others may read it.
	if flags.dashboard {
		link, closeGateway, err := serveGateway(cluster, 0, rand.Text())
		if err != nil {
			return err
		}
		defer func() { _ = closeGateway() }()
		settings.LinkDashboard(link)
	}
	if !flags.anyVersions {
		settings.Require(status.Versions)
	}
	if tunneler, needed := cluster.Site.(backend.Tunneler); needed {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		go serveTunnel(listener, func() (net.Conn, error) { return tunneler.DialScheduler(ctx, cluster.Name) })
		settings.Tunnel("tls://" + listener.Addr().String())
	}

	renewing, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		keepRenewed(renewing, cluster, dir, access)
	}()
	defer func() { cancel(); <-stopped }()
	return use(settings)
}

func keepRenewed(ctx context.Context, cluster manage.Cluster, dir string, access *backend.Access) {
	for warned := false; wait.For(ctx, min(time.Minute, access.Lifetime()/15)); {
		renewed, err := cluster.Access(ctx)
		if err == nil && renewed.Certificate != access.Certificate {
			if _, err = clientconfig.WriteFiles(dir, renewed); err == nil {
				access = renewed
			}
		}
		if err != nil && !warned && ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "daskctl: cannot renew the certificate, which ends at %s: %v\n", access.Expires.Format(time.RFC3339), err)
		}
		warned = err != nil
	}
}
