//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// The files of a trial, in a folder of its own.
const (
	trialSoftware = "software.json"
	trialVerdict  = "verdict.json"
)

// CheckHead tries a head's prologue, interface and Python on this node. Of a head's job it can check only the limits.
func (c *Cluster) CheckHead(ctx context.Context, cluster *spec.Cluster) error {
	settings := cluster.OnBatch()
	if settings.HeadJob != nil {
		return c.checkHeadJob(ctx, cluster)
	}
	if _, err := chooseAddress(settings.Interface, ""); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dask-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	prologue, logPath := filepath.Join(dir, "prologue.sh"), filepath.Join(dir, "log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := errors.Join(
		os.WriteFile(prologue, []byte(jobscript.Prologue(c.place(cluster, ""), os.Getenv)), 0o600),
		folder.WriteJSON(filepath.Join(dir, trialSoftware), cluster.Over(spec.Software{})),
	); err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, "bash", "-l", prologue, os.Args[0], "trial", dir)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, time.Second
	ended := cmd.Run()
	problem, err := folder.ReadJSON[*spec.Problem](filepath.Join(dir, trialVerdict))
	if err != nil {
		problem = &spec.Problem{Code: spec.SchedulerFailed, Message: fmt.Sprintf("the prologue did not reach its end: %v", ended)}
	}
	if problem == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if problem.LogTail == "" {
		problem.LogTail = folder.LastLines(logPath)
	}
	return *problem
}

// Trial is for the process that CheckHead starts.
func Trial(ctx context.Context, dir string) error {
	software, err := folder.ReadJSON[spec.Software](filepath.Join(dir, trialSoftware))
	if err == nil {
		_, err = python.Probe(ctx, software, os.Environ(), true)
	}
	var verdict *spec.Problem
	if problem, ok := errors.AsType[spec.Problem](err); ok {
		verdict = &problem
	} else if err != nil {
		return err
	}
	return folder.WriteJSON(filepath.Join(dir, trialVerdict), verdict)
}
