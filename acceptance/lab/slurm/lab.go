//go:build linux

// Package slurm is a lab with a real one-node Slurm, behind the login nodes of package login.
//
// The partition "normal" is the default and has no limits. "node28" gives a job at
// most 28 cores and 48 hours; Slurm has no minimum without its accounting database.
// The GPUs are only names. The command can run scontrol, and is given, beside login's variables:
//
//	LAB_JOBQUEUE  a folder with dask-jobqueue, to put on PYTHONPATH
package slurm

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	jobqueueVersion = "0.9.0"
	jobqueueMount   = "/opt/dask-jobqueue"
	mungeKey        = runDir + "/munge.key"
)

var debianPackages = []string{"slurmctld", "slurmd", "slurm-client", "munge"}

// Lab names the installed folders.
type Lab struct {
	Site     login.Site
	Jobqueue string
}

// Install implements sandbox.Lab.
func (l *Lab) Install(ctx context.Context, cache *install.Cache) (err error) {
	if err := cache.Debian(ctx, debianPackages...); err != nil {
		return err
	}
	if err := l.Site.Install(ctx, cache); err != nil {
		return err
	}
	l.Jobqueue, err = cache.PythonPackage(ctx, l.Site.Python, "dask-jobqueue", jobqueueVersion)
	return err
}

// Start implements sandbox.Lab.
func (l *Lab) Start(ctx context.Context, box *sandbox.Sandbox) error {
	if err := l.Site.Start(ctx, box); err != nil {
		return err
	}
	if err := writeConfig(); err != nil {
		return err
	}
	if err := startMunge(ctx, box); err != nil {
		return err
	}
	if err := box.StartDaemon("/usr/sbin/slurmctld", "-D", "-c", "-i"); err != nil {
		return err
	}
	// Slurm's own programs wait a second or more before they try a controller again.
	if err := sandbox.Await(ctx, "slurmctld", sandbox.Accepts("tcp", sandbox.NodeAddress+":"+controllerPort)); err != nil {
		return err
	}
	if err := box.StartDaemon("/usr/sbin/slurmd", "-D"); err != nil {
		return err
	}
	if err := sandbox.Await(ctx, "slurmd", nodeIdle); err != nil {
		return err
	}
	if err := sandbox.MountReadOnly(l.Jobqueue, jobqueueMount); err != nil {
		return err
	}
	return sandbox.Export(map[string]string{"LAB_JOBQUEUE": jobqueueMount})
}

func startMunge(ctx context.Context, box *sandbox.Sandbox) error {
	if err := os.WriteFile(mungeKey, []byte(rand.Text()+rand.Text()), 0o600); err != nil {
		return err
	}
	if err := os.MkdirAll("/run/munge", 0o755); err != nil {
		return err
	}
	err := box.StartDaemon("/usr/sbin/munged", "--foreground", "--key-file", mungeKey, "--seed-file", runDir+"/munge.seed")
	if err != nil {
		return err
	}
	return sandbox.Await(ctx, "munged", func(ctx context.Context) error { return sandbox.Do(ctx, "munge", "--no-input") })
}

func nodeIdle(ctx context.Context) error {
	state, err := exec.CommandContext(ctx, "sinfo", "--noheader", "--format=%T").CombinedOutput()
	if err == nil && strings.TrimSpace(string(state)) == "idle" {
		return nil
	}
	return fmt.Errorf("sinfo says: %s", state)
}
