// Command daskctl connects to, inspects and scales the clusters that the provider manages.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/version"
)

// exitCode ends daskctl with a code, when all there is to say has been said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	log.SetFlags(0)
	log.SetPrefix("daskctl: ")
	root := &cobra.Command{
		Use: "daskctl", Short: "Connect to, inspect and scale Dask clusters that Terraform manages",
		Long:    "Most commands take the id of a dask_cluster or dask_worker_pool, as terraform output -raw prints it.",
		Version: version.Version, SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(runCommand(), connectCommand(), dashboardCommand(), statusCommand(), logsCommand(), scaleCommand(), loginCommand(), logoutCommand(), imageCommand())
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w\nusage: %s", err, command.UseLine())
	})
	err := root.Execute()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "daskctl:", err)
		os.Exit(1)
	}
}

// arguments checks how many there are, and answers a mistake with the command's usage line.
func arguments(n int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

// durationFlag is spelled as in Terraform.
type durationFlag struct{ time.Duration }

func (*durationFlag) Type() string { return "DURATION" }

func (f *durationFlag) Set(text string) (err error) {
	f.Duration, err = spec.Duration(text).Parse()
	return err
}

func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// find reaches the cluster of an id with the user's own rights, and checks that the object exists.
func find(ctx context.Context, text string) (spec.ID, manage.Cluster, error) {
	id, err := spec.ParseID(text)
	if err != nil {
		return id, manage.Cluster{}, err
	}
	site, err := manage.Open(id.Backend)
	if err != nil {
		return id, manage.Cluster{}, err
	}
	cluster := manage.Cluster{Site: site, Name: id.Cluster}
	var specs *backend.Specs
	if specs, err = cluster.Specs(ctx); err == nil && specs.Empty {
		err = manage.Missing(id.ClusterID())
	} else if err == nil && id.Pool != "" && !specs.Pools[id.Pool].Exists() {
		err = manage.Missing(id.PoolID(id.Pool))
	}
	return id, cluster, err
}
