//go:build unix

// Command daskd is all that runs inside a cluster. The provider delivers and
// starts it; people use daskctl.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/inside"
	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/runtime/python"
	"github.com/daskform/terraform-provider-dask/runtime/replica"
	"github.com/daskform/terraform-provider-dask/runtime/worker"
)

func main() {
	root := &cobra.Command{
		Use: "daskd", Short: "Runs the head or a replica of a Dask cluster", Version: version.Version,
		SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(headCommand(), replicaCommand(), agentCommand(), trialCommand(),
		&cobra.Command{
			Use: "scheduler", Short: "On Kubernetes, run the scheduler for the head in the same pod", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return runSchedulerContainer() },
		},
		&cobra.Command{
			Use: "alive", Short: "On Kubernetes, fail if the head in this container hangs", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return inside.CheckAlive() },
		})
	if root.Execute() != nil {
		os.Exit(1)
	}
}

// place is where a cluster is. Exactly one field is set.
type place struct {
	local, kubernetes, batch string
	yarn                     bool
}

const batchUsage = "SYSTEM:FOLDER of a cluster on a batch system"

func (p *place) flags(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&p.local, "local", "", "the folder of a cluster on the local backend")
	command.Flags().StringVar(&p.kubernetes, "kubernetes", "", "NAMESPACE/NAME of a cluster on Kubernetes")
	command.Flags().StringVar(&p.batch, "batch", "", batchUsage)
	command.Flags().BoolVar(&p.yarn, "yarn", false, "this is a container of YARN")
	command.MarkFlagsOneRequired("local", "kubernetes", "batch", "yarn")
	command.MarkFlagsMutuallyExclusive("local", "kubernetes", "batch", "yarn")
	return command
}

type headRole struct {
	supervise  bool
	token, job string
}

func headCommand() *cobra.Command {
	var at place
	var role headRole
	command := at.flags(&cobra.Command{
		Use: "head", Short: "Run the scheduler, the control loop and the control API", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case at.kubernetes != "":
				return runKubernetesHead(command.Context(), at.kubernetes)
			case at.batch != "":
				return runBatchHead(command.Context(), at.batch, role)
			case at.yarn:
				return runYARNMaster(command.Context())
			case role.supervise:
				return local.At(at.local).KeepHead(command.Context(), newLogger("supervisor"))
			default:
				return runLocalHead(command.Context(), local.At(at.local))
			}
		},
	})
	command.Flags().BoolVar(&role.supervise, "supervise", false, "run the head as a child, and restart it when it ends")
	command.Flags().StringVar(&role.token, "token", "", "on a batch system, the id of the supervisor's appointment or of the head's lease")
	command.Flags().StringVar(&role.job, "job", "", "the name of the supervisor's own job, if it runs in one")
	return command
}

func replicaCommand() *cobra.Command {
	var at place
	return at.flags(&cobra.Command{
		Use: "replica NAME", Short: "Run and supervise the workers of one replica", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case at.kubernetes != "":
				return runKubernetesReplica(command.Context())
			case at.batch != "":
				return runBatchReplica(command.Context(), at.batch, args[0])
			case at.yarn:
				return runYARNReplica(command.Context())
			default:
				return runLocalReplica(command.Context(), local.At(at.local), args[0])
			}
		},
	})
}

func untilTerminated(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
}

// runReplica adds to a backend's part of the config all that is the same everywhere.
func runReplica(ctx, evicted context.Context, scratch string, config replica.Config) (err error) {
	if config.Unfit == nil {
		if config.StartWorker, err = python.Workers(scratch, worker.Drive); err != nil {
			return err
		}
	}
	config.Evicted, config.Logger, config.WorkerLog = evicted.Done(), newLogger("replica"), os.Stderr
	return replica.Run(ctx, config)
}

func newLogger(name string) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: name, Level: hclog.Info})
}
