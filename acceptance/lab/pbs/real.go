//go:build linux

package pbs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	// realHome is in a folder whose changes end with the sandbox.
	realHome = "/var/lib/lab-pbs"
	// realTemp holds each job's TMPDIR. Its default, /var/tmp, is the machine's own.
	realTemp = "/var/lib/lab-pbs-tmp"
	// postgresSockets is where the server's database expects to listen.
	postgresSockets = "/run/postgresql"
)

// findReal returns the prefix of a PBS whose bin or sbin is on PATH, or "".
// Grid Engine has a qsub too, so only the server beside it counts.
func findReal() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		prefix := filepath.Dir(filepath.Clean(dir))
		if _, err := exec.LookPath(filepath.Join(prefix, "sbin", "pbs_server")); err == nil && filepath.IsAbs(prefix) {
			return prefix
		}
	}
	return ""
}

func startReal(ctx context.Context, box *sandbox.Sandbox, prefix string) error {
	err := sandbox.WriteFiles(map[string]string{"/etc/pbs.conf": fmt.Sprintf(`PBS_SERVER=%s
PBS_EXEC=%s
PBS_HOME=%s
PBS_START_SERVER=1
PBS_START_SCHED=1
PBS_START_COMM=1
PBS_START_MOM=0
PBS_TMPDIR=%s
`, sandbox.NodeName, prefix, realHome, realTemp)})
	if err != nil {
		return err
	}
	for _, dir := range []string{realTemp, postgresSockets} {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777|os.ModeSticky)); err != nil {
			return err
		}
	}
	// This makes PBS_HOME and its database, with a queue workq.
	if err := run(ctx, filepath.Join(prefix, "libexec", "pbs_habitat")); err != nil {
		return err
	}
	// All nodes share their folders, so output needs no scp. Walltime is checked only at each poll.
	momConfig := "$clienthost " + sandbox.NodeName + "\n$usecp *:/ /\n$min_check_poll 2\n$max_check_poll 4\n"
	if err := sandbox.WriteFiles(map[string]string{realHome + "/mom_priv/config": momConfig}); err != nil {
		return err
	}
	if err := run(ctx, "sed", "-i", `s/^resources: "/&ngpus, /`, realHome+"/sched_priv/sched_config"); err != nil {
		return err
	}
	for _, daemon := range []string{"pbs_comm", "pbs_sched", "pbs_mom", "pbs_server"} {
		if err := box.StartDaemon(filepath.Join(prefix, "sbin", daemon), "-N"); err != nil {
			return err
		}
	}
	bin := filepath.Join(prefix, "bin")
	if err := awaitServer(ctx, bin); err != nil {
		return err
	}
	err = qmgr(ctx, bin,
		"unset server default_queue",
		"delete queue workq",
		// Users submit from other hosts than the server's.
		"set server flatuid = True",
		"set server mailer = /bin/true",
		"set server scheduler_iteration = 2",
		"create resource ngpus type = long, flag = nh",
		fmt.Sprintf("create node %s resources_available.ncpus = %d, resources_available.mem = %dmb, resources_available.ngpus = %d",
			sandbox.NodeName, login.Cores, login.MemoryMiB, login.GPUs),
	)
	if err != nil {
		return err
	}
	return sandbox.Await(ctx, "pbs_mom", func(ctx context.Context) error {
		return run(ctx, "/bin/sh", "-c", `"$0" -a | grep 'state = free'`, filepath.Join(bin, "pbsnodes"))
	})
}
