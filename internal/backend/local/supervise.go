//go:build unix

package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

const (
	// A head that ends within quickEnd of its start, quickEndsAllowed times in a row, stays dead.
	quickEnd         = 10 * time.Second
	quickEndsAllowed = 5
)

// Supervise runs the head as a child and restarts it when it ends, until it
// records a failure or keeps ending at once.
func (f Folder) Supervise(ctx context.Context, logger hclog.Logger) error {
	lock := inheritedLock()
	defer lock.Close()
	for quickEnds := 0; ; {
		cmd := exec.CommandContext(ctx, os.Args[0], "head", "--local", string(f))
		cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{lock}
		started := time.Now()
		if err := cmd.Start(); err != nil {
			return err
		}
		_ = cmd.Wait() // ProcessState has the outcome
		if err := f.kill(ctx, func(owner string) bool { return owner == headOwner }); err != nil {
			return err
		}
		if _, err := os.Stat(f.headFailure()); err == nil {
			return nil
		}

		end := "the head " + python.DescribeExit(cmd.ProcessState)
		if quickEnds++; time.Since(started) > quickEnd {
			quickEnds = 0
		}
		if quickEnds >= quickEndsAllowed {
			return f.RecordFailure(fmt.Errorf("%s, %d times in a row within %s of its start", end, quickEnds, quickEnd))
		}
		logger.Warn(end + "; starting it again")
		if err := os.RemoveAll(f.headAddress()); err != nil {
			return err
		}
	}
}

// RecordFailure leaves the head dead, with a cause that sites can read.
func (f Folder) RecordFailure(cause error) error {
	problem, ok := errors.AsType[spec.Problem](cause)
	if !ok {
		problem = spec.Problem{Code: spec.HeadDead, Message: cause.Error(), LogTail: lastLines(f.headLog())}
	}
	data, err := json.Marshal(problem)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.headFailure(), data, 0o600)
}

// seat holds the cluster's lease, which is the lock on head/lock.
type seat struct {
	folder Folder
	lock   *os.File
}

// TakeSeat is for the process that Supervise starts.
func (f Folder) TakeSeat() (backend.Seat, error) {
	s := seat{folder: f, lock: inheritedLock()}
	if leased, _ := s.Leased(); !leased {
		return nil, errors.New("a head can be started only by the provider, which gives it the cluster's lease")
	}
	return s, errors.Join(python.RemoveScratch(f.HeadScratch()), os.MkdirAll(f.HeadScratch(), 0o700))
}

func (seat) Addresses() backend.Addresses {
	return backend.Addresses{Control: loopback + ":0", Hosts: []string{loopback}}
}

func (s seat) Announce(address string) error {
	return renameio.WriteFile(s.folder.headAddress(), []byte(address), 0o600)
}

// Leased is false once the lock's file was deleted or replaced, as by rm -r.
func (s seat) Leased() (bool, error) {
	held, err := s.lock.Stat()
	if err != nil {
		return false, err
	}
	current, err := os.Stat(s.folder.headLock())
	return err == nil && os.SameFile(held, current), ignoreAbsent(err)
}
