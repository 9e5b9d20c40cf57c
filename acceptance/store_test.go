//go:build unix

package acceptance

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/manage"
)

func TestWritersAtTheSameTimeLoseNoChange(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster("")).then(func() {
		const key, writers, each = "count", 4, 5
		increment := func(store backend.Store) error {
			record := must(store.List(t.Context()))[key]
			count, _ := strconv.Atoi(string(record.Data))
			_, err := store.Put(t.Context(), key, []byte(strconv.Itoa(count+1)), record.Version)
			return err
		}
		var group sync.WaitGroup
		for range writers {
			store := must(manage.Open(l.backend.URL())).Store(clusterName)
			group.Go(func() {
				for done := 0; done < each; {
					if err := increment(store); !errors.Is(err, backend.ErrConflict) {
						check(err)
						done++
					}
				}
			})
		}
		group.Wait()

		store := l.cluster.Site.Store(clusterName)
		last := must(store.List(t.Context()))[key]
		equal(t, "the count", string(last.Data), strconv.Itoa(writers*each))
		check(store.Delete(t.Context(), key, last.Version))
		_, err := store.Put(t.Context(), key, []byte("1"), last.Version)
		equal(t, "a write over what was deleted is a conflict", errors.Is(err, backend.ErrConflict), true)
		check(increment(store))
	}))
}
