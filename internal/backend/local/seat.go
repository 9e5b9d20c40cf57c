//go:build unix

package local

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
)

// KeepHead supervises the head, and hands each one the lease.
func (f Folder) KeepHead(ctx context.Context, logger hclog.Logger) error {
	lock := inheritedLock()
	defer lock.Close()
	return f.Supervise(ctx, logger, folder.HeadOwner, func() *exec.Cmd {
		cmd := exec.CommandContext(ctx, os.Args[0], "head", "--local", f.Path())
		cmd.ExtraFiles = []*os.File{lock}
		return cmd
	})
}

// seat holds the cluster's lease, which is the lock on head/lock.
type seat struct {
	Folder
	lock *os.File
}

// TakeSeat is for the process that KeepHead starts.
func (f Folder) TakeSeat() (backend.Seat, error) {
	s := seat{Folder: f, lock: inheritedLock()}
	if leased, _ := s.Leased(); !leased {
		return nil, errors.New("a head can be started only by the provider, which gives it the cluster's lease")
	}
	return s, f.ClearHeadScratch()
}

func (seat) Addresses() backend.Addresses {
	return backend.Addresses{Control: loopback + ":0", Hosts: []string{loopback}}
}

// Leased is false once the lock's file was deleted or replaced, as by rm -r.
func (s seat) Leased() (bool, error) {
	held, err := s.lock.Stat()
	if err != nil {
		return false, err
	}
	current, err := os.Stat(s.headLock())
	return err == nil && os.SameFile(held, current), folder.IgnoreAbsent(err)
}
