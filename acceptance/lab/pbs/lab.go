//go:build linux

// Package pbs is a lab with a one-node PBS, behind the login nodes of package login.
//
// If the bin or sbin folder of a real PBS is on PATH, the lab starts that one, with
// settings and a database of its own. Otherwise it starts the stand-in.
//
// The queue "normal" is the default and has no limits. "node28" takes jobs of exactly
// 28 cores and at most 48 hours. Job history is off, and the GPUs are only a number.
// The command can run qmgr, and is given, beside login's variables:
//
//	LAB_PBS  real or stand-in
package pbs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

var queues = []string{
	"create queue normal queue_type = Execution, enabled = True, started = True",
	"set server default_queue = normal",
	"create queue node28 queue_type = Execution, enabled = True, started = True",
	"set queue node28 resources_min.ncpus = 28, resources_max.ncpus = 28, resources_max.walltime = 48:00:00",
}

// Lab names the installed folders.
type Lab struct {
	Site login.Site
}

// Install implements sandbox.Lab.
func (l *Lab) Install(ctx context.Context, cache *install.Cache) error {
	return l.Site.Install(ctx, cache)
}

// Start implements sandbox.Lab.
func (l *Lab) Start(ctx context.Context, box *sandbox.Sandbox) error {
	if err := l.Site.Start(ctx, box); err != nil {
		return err
	}
	kind, prefix, start := "stand-in", standInPrefix, startStandIn
	if found := findReal(); found != "" {
		kind, prefix, start = "real", found, startReal
	}
	fmt.Fprintf(os.Stderr, "pbs lab: using the %s PBS in %s\n", kind, prefix)
	if err := start(ctx, box, prefix); err != nil {
		return err
	}
	bin := filepath.Join(prefix, "bin")
	if err := qmgr(ctx, bin, queues...); err != nil {
		return err
	}
	if err := forgetSite(); err != nil {
		return err
	}
	if err := login.Profile(bin, nil); err != nil {
		return err
	}
	return sandbox.Export(map[string]string{"LAB_PBS": kind})
}

// forgetSite unsets the variables that would lead the command to another PBS than the lab's.
func forgetSite() error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PBS_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return nil
}
