//go:build unix

package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

const (
	// A head that ends before it listens or within quickEnd of its start, quickEndsAllowed times in a row, stays dead.
	quickEnd         = 10 * time.Second
	quickEndsAllowed = 5
)

// Supervise runs the head as a child and restarts it when it ends, until it
// records a failure, keeps ending at once, or ctx ends.
func (f Folder) Supervise(ctx context.Context, logger hclog.Logger, owner string, newHead func() *exec.Cmd) error {
	for quickEnds := 0; f.Failure() == nil; {
		if err := os.RemoveAll(f.headAddress()); err != nil {
			return err
		}
		cmd := newHead()
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		started := time.Now()
		if err := cmd.Start(); err != nil {
			return err
		}
		_ = cmd.Wait() // ProcessState has the outcome
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := f.KillOwner(ctx, owner); err != nil || f.Failure() != nil {
			return err
		}

		end := "the head " + python.DescribeExit(cmd.ProcessState)
		_, unannounced := f.Announced()
		if quickEnds++; time.Since(started) > quickEnd && unannounced == nil {
			quickEnds = 0
		}
		if quickEnds >= quickEndsAllowed {
			return f.RecordFailure(fmt.Errorf("%s, %d times in a row at its start", end, quickEnds))
		}
		logger.Warn(end + "; starting it again")
	}
	return nil
}

func (f Folder) headFailure() string { return f.Path(HeadDir, "failure.json") }

// RecordFailure leaves the head dead, with a cause that sites can read.
func (f Folder) RecordFailure(cause error) error {
	problem, ok := errors.AsType[spec.Problem](cause)
	if !ok {
		problem = f.Death(cause.Error())
	}
	return WriteJSON(f.headFailure(), problem)
}

// Failure is what RecordFailure left, if anything.
func (f Folder) Failure() *spec.Problem {
	problem, err := ReadJSON[spec.Problem](f.headFailure())
	if err != nil {
		return nil //nolint:nilerr // No record means no failure.
	}
	return &problem
}

// Death is the problem of a dead head: its recorded failure, or else what is seen of it.
func (f Folder) Death(seen string) spec.Problem {
	if failure := f.Failure(); failure != nil {
		return *failure
	}
	return spec.Problem{Code: spec.HeadDead, Message: seen, LogTail: LastLines(f.HeadLog())}
}

// ForgetHead removes what the last head left for others to read.
func (f Folder) ForgetHead() error {
	return errors.Join(os.RemoveAll(f.headAddress()), os.RemoveAll(f.headFailure()))
}

// ClearHeadScratch gives a new head an empty HeadScratch.
func (f Folder) ClearHeadScratch() error {
	return errors.Join(python.RemoveScratch(f.HeadScratch()), os.MkdirAll(f.HeadScratch(), 0o700))
}
