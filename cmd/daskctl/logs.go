package main

import (
	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

func logsCommand() *cobra.Command {
	var query backend.LogQuery
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the head's log for a cluster, or the replicas' for a pool",
		Args:  arguments(1),
		RunE: func(command *cobra.Command, args []string) error {
			id, cluster, err := find(command.Context(), args[0])
			if err != nil {
				return err
			}
			return cluster.Site.Logs(command.Context(), id, query, command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&query.Replica, "replica", "", "print only the log of this replica")
	command.Flags().IntVarP(&query.Tail, "tail", "n", 0, "print only this many last lines of each log")
	command.Flags().BoolVarP(&query.Follow, "follow", "f", false, "keep printing new lines")
	return command
}
