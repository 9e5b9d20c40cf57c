package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func scaleCommand() *cobra.Command {
	var wait bool
	timeout := durationFlag{10 * time.Minute}
	command := &cobra.Command{
		Use:   "scale POOL_ID REPLICAS",
		Short: "Set a pool's replicas in its stored spec; that is drift, which the next apply undoes",
		Args:  arguments(2),
		RunE: func(command *cobra.Command, args []string) error {
			replicas, err := strconv.Atoi(strings.TrimSpace(args[1]))
			if err != nil {
				return fmt.Errorf("%q is not a whole number of replicas", args[1])
			}
			ctx := command.Context()
			id, cluster, err := find(ctx, args[0])
			if err != nil {
				return err
			}
			if id.Kind != spec.KindPool {
				return fmt.Errorf("this is the id of %s; scale takes a pool's, such as %s", id.Describe(), id.PoolID("NAME"))
			}
			if err := cluster.Scale(ctx, id.Pool, replicas); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Pool %q is set to %s. The next terraform apply will undo that.\n", id.Pool, spec.Count(replicas, "replica"))
			// Asking for the status also has the head read the new spec.
			status, err := cluster.Status(ctx)
			if err == nil && !status.Running {
				return status.Problems[0]
			}
			if err == nil && wait {
				ctx, cancel := context.WithTimeout(ctx, timeout.Duration)
				defer cancel()
				return cluster.AwaitSize(ctx, id.Pool)
			}
			return err
		},
	}
	command.Flags().BoolVar(&wait, "wait", false, "wait until the pool has that size, or fails")
	command.Flags().Var(&timeout, "timeout", "with --wait, give up after this long")
	return command
}
