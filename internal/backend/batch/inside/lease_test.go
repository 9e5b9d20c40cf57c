//go:build unix

package inside

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(t *testing.T) *Cluster {
	c, err := At("slurm:" + t.TempDir() + "/c")
	check(t, err)
	check(t, c.Prepare())
	return c
}

func TestOfManySupervisorsOneTakesTheLease(t *testing.T) {
	first := newCluster(t)
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		var winners atomic.Int32
		var token atomic.Value
		var contenders sync.WaitGroup
		for range 8 {
			contenders.Go(func() {
				if l, err := (&Cluster{Folder: first.Folder}).takeLease(ctx); err == nil {
					winners.Add(1)
					token.Store(l.Token)
					time.AfterFunc(50*time.Millisecond, cancel)
				}
			})
		}
		contenders.Wait()
		cancel()
		if winners.Load() != 1 {
			t.Fatalf("%d took the lease", winners.Load())
		}
		_, err := first.touchLease(token.Load().(string), released)
		check(t, err)
	}
}

func TestAHeadThatStillAnswersKeepsItsLease(t *testing.T) {
	c := newCluster(t)
	head, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer head.Close()
	stalled := time.Now().Add(-time.Minute)
	check(t, errors.Join(c.Announce(head.Addr().String()), folder.WriteJSON(c.leasePath(1), lease{Machine: "another"}), os.Chtimes(c.leasePath(1), stalled, stalled)))
	l, err := c.readLease()
	check(t, err)
	c.lease.beat, c.lease.seen = l.beat, stalled

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := c.takeLease(ctx); err == nil {
		t.Error("the lease was taken from it")
	}
	check(t, head.Close())
	_, err = c.takeLease(t.Context())
	check(t, err)
}

func TestAHolderOnAnotherNodeLivesWhileItBeatsWhateverItsClock(t *testing.T) {
	for _, skew := range []time.Duration{0, -3 * time.Minute, 3 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t)
			check(t, folder.WriteJSON(c.leasePath(7), lease{Token: "theirs", Machine: "another", Pid: 1 << 30}))
			beat := func() { check(t, os.Chtimes(c.leasePath(7), time.Time{}, time.Now().Add(skew))) }
			beat()
			taken := make(chan time.Time, 1)
			go func() {
				if _, err := c.takeLease(t.Context()); err == nil {
					taken <- time.Now()
				}
			}()
			for range 60 {
				time.Sleep(beatInterval)
				beat()
			}
			lastBeat := time.Now()
			if silence := (<-taken).Sub(lastBeat); silence < beatLapse || silence > beatLapse+time.Second {
				t.Errorf("with a clock off by %s, the lease was taken %s after the last beat", skew, silence)
			}
			if held, _ := c.touchLease("theirs", time.Now()); held {
				t.Error("the holder that went silent still has the lease")
			}
		})
	}
}
