//go:build unix

package inside

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// The lease is the highest of the files head/lease.N, and is taken by creating
// the next. It is no lock, since many shared file systems keep those to one
// node. Its holder shows that it lives by the file's time.
const (
	leasePrefix  = "lease."
	beatInterval = time.Second
	beatLapse    = 10 * time.Second
	// A beat that has lapsed by this machine's clock is watched, since the holder's may be off.
	beatWatched = 3 * time.Second
	// No clock of a batch system is off by this much: its authentication would fail.
	beatAncient = 10 * time.Minute
)

// released is the time of a lease that its holder gave up.
var released = time.Unix(1, 0)

type lease struct {
	Token string `json:"token"`
	// Machine names the processes among which Pid is.
	Machine string `json:"machine"`
	Pid     int    `json:"pid"`

	number int
	beat   time.Time
}

var thisMachine = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	processes, err := os.Readlink("/proc/self/ns/pid")
	if errors.Join(bootErr, err) != nil {
		return rand.Text()
	}
	return strings.TrimSpace(string(boot)) + " " + processes
})

func (c *Cluster) leasePath(number int) string {
	return c.Path(folder.HeadDir, leasePrefix+strconv.Itoa(number))
}

// readLease returns the zero lease if there is none.
func (c *Cluster) readLease() (l lease, err error) {
	entries, err := os.ReadDir(c.Path(folder.HeadDir))
	for _, entry := range entries {
		if text, found := strings.CutPrefix(entry.Name(), leasePrefix); found {
			number, _ := strconv.Atoi(text)
			l.number = max(l.number, number)
		}
	}
	if l.number == 0 {
		return l, errors.Join(folder.IgnoreAbsent(err), c.checkStateDir())
	}
	// Only opening a file has NFS ask its server for the time.
	file, err := os.Open(c.leasePath(l.number))
	if err != nil {
		return l, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return l, err
	}
	_ = json.NewDecoder(file).Decode(&l) // one that is being written has only its time
	l.beat = info.ModTime()
	return l, nil
}

// isOver is true of a lease whose holder is certainly gone.
func (l lease) isOver() bool {
	return time.Since(l.beat) > beatAncient || l.Machine == thisMachine() && errors.Is(syscall.Kill(l.Pid, 0), syscall.ESRCH)
}

// leaseWatch times a beat on this machine's own clock.
type leaseWatch struct {
	mu         sync.Mutex
	beat, seen time.Time
	// moved is whether this beat was seen to follow another.
	moved bool
}

// judge says whether a beat's holder lives, if that can be told yet.
func (w *leaseWatch) judge(beat time.Time) (lives, told bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !beat.Equal(w.beat) {
		w.beat, w.seen, w.moved = beat, time.Now(), !w.beat.IsZero()
	}
	still := time.Since(w.seen)
	lives = still < beatLapse && (w.moved || time.Since(beat).Abs() < beatLapse)
	return lives, lives || still > beatWatched
}

// holder returns the lease, and whether its holder lives. That may take some seconds.
func (c *Cluster) holder(ctx context.Context) (l lease, lives bool, err error) {
	err = wait.Until(ctx, beatInterval/5, func() (told bool, err error) {
		if l, err = c.readLease(); errors.Is(err, fs.ErrNotExist) {
			return false, nil // it was taken over just now
		} else if err != nil || l.isOver() {
			return true, err
		}
		lives, told = c.lease.judge(l.beat)
		return told, nil
	})
	return l, lives, err
}

// outlivesItsBeat is true of a head whose node has only lost sight of state_dir for a while.
func (c *Cluster) outlivesItsBeat(ctx context.Context, lapsed lease) bool {
	if lapsed.isOver() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := c.DialHead(ctx)
	return err == nil && conn.Close() == nil
}

// takeLease waits until no one else holds the lease.
func (c *Cluster) takeLease(ctx context.Context) (lease, error) {
	mine := lease{Token: rand.Text(), Machine: thisMachine(), Pid: os.Getpid()}
	return mine, wait.Until(ctx, beatInterval/2, func() (bool, error) {
		last, lives, err := c.holder(ctx)
		if lives || err != nil || c.outlivesItsBeat(ctx, last) {
			return false, nil //nolint:nilerr // an outage is waited out
		}
		file, err := os.OpenFile(c.leasePath(last.number+1), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err := errors.Join(json.NewEncoder(file).Encode(mine), file.Close(), os.RemoveAll(c.leasePath(last.number))); err != nil {
			return false, err
		}
		// The number may have been free only because a later holder removed it.
		return c.touchLease(mine.Token, time.Now())
	})
}

// touchLease sets the time of the lease if it still has this token, and reports whether it has.
func (c *Cluster) touchLease(token string, at time.Time) (bool, error) {
	l, err := c.readLease()
	if err != nil || l.Token != token {
		return false, err
	}
	return true, os.Chtimes(c.leasePath(l.number), at, at)
}
