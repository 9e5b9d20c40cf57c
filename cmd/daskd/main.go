//go:build unix

// Command daskd is all that runs inside a cluster. The provider delivers and
// starts it; people use daskctl.
package main

import (
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/version"
)

func main() {
	root := &cobra.Command{
		Use: "daskd", Short: "Runs the head or a replica of a Dask cluster", Version: version.Version,
		SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	var folder string
	root.PersistentFlags().StringVar(&folder, "local", "", "the folder of a cluster on the local backend")
	cobra.CheckErr(root.MarkPersistentFlagRequired("local"))
	root.AddCommand(headCommand(&folder), replicaCommand(&folder))
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func newLogger(name string) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: name, Level: hclog.Info})
}
