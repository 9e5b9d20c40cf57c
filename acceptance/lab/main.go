//go:build linux

// Lab starts a real cluster manager in private namespaces, runs a command
// beside it, and cleans up.
//
//	go run ./acceptance/lab NAME -- COMMAND [ARGUMENT...]
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/kubernetes"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/pbs"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sge"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/slurm"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/yarn"
)

var labs = map[string]sandbox.Lab{
	"kubernetes": &kubernetes.Lab{},
	"pbs":        &pbs.Lab{},
	"slurm":      &slurm.Lab{},
	"sge":        &sge.Lab{},
	"yarn":       &yarn.Lab{},
}

func main() {
	if len(os.Args) < 4 || labs[os.Args[1]] == nil || os.Args[2] != "--" {
		names := strings.Join(slices.Sorted(maps.Keys(labs)), "|")
		fmt.Fprintf(os.Stderr, "usage: go run ./acceptance/lab %s -- COMMAND [ARGUMENT...]\n", names)
		os.Exit(2)
	}
	name, command := os.Args[1], os.Args[3:]
	if os.Geteuid() != 0 {
		os.Exit(skip(name, "it needs root, to make namespaces and cgroups"))
	}
	code, err := sandbox.Run(labs[name], command)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s lab: %v\n", name, err)
	}
	os.Exit(code)
}
