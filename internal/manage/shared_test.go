package manage

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
)

func TestAReadServesThoseWhoAskedBeforeItBeganUnlessItsOwnCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, reads := &sharedRead[int]{turn: wait.NewTurn()}, 0
		read := func(ctx context.Context) (int, error) {
			reads++
			wait.For(ctx, 10*time.Second)
			return reads, ctx.Err()
		}
		// The second caller's read is cut short at 15 s.
		patience := []time.Duration{time.Hour, 14 * time.Second, time.Hour, time.Hour, time.Second}
		got := make([]int, len(patience))
		var callers sync.WaitGroup
		for i := range patience {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience[i])
				defer cancel()
				if value, err := shared.get(ctx, read); err == nil {
					got[i] = value
				}
			})
			time.Sleep(time.Second)
		}
		if callers.Wait(); !slices.Equal(got, []int{1, 0, 3, 3, 0}) {
			t.Errorf("the callers got the reads %v", got)
		}
	})
}
