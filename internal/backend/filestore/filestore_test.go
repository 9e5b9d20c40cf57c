package filestore

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

func newStore(t *testing.T) Store {
	store := Store{Dir: t.TempDir()}
	if err := os.Mkdir(filepath.Join(store.Dir, SpecsDir), 0o700); err != nil {
		t.Fatal(err)
	}
	return store
}

func TestRacingWritersLoseNoUpdate(t *testing.T) {
	store := newStore(t)
	const writers, each = 8, 10
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < each; {
				records, err := store.List(t.Context())
				n, _ := strconv.Atoi(string(records["n"].Data))
				if err == nil {
					_, err = store.Put(t.Context(), "n", []byte(strconv.Itoa(n+1)), records["n"].Version)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, backend.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	if records, err := store.List(t.Context()); string(records["n"].Data) != strconv.Itoa(writers*each) || len(records) != 1 {
		t.Errorf("the records are %s, %v", records, err)
	}
}

func TestAnEditByHandIsAConflict(t *testing.T) {
	store := newStore(t)
	version, err := store.Put(t.Context(), "k", []byte("ours"), "")
	if err = errors.Join(err, os.WriteFile(store.Locate("k"), []byte("theirs"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := store.Delete(t.Context(), "k", version); !errors.Is(err, backend.ErrConflict) {
		t.Errorf("deleting over an edit gave %v", err)
	}
}

func TestAWriteNeverBringsBackADestroyedCluster(t *testing.T) {
	store := Store{Dir: filepath.Join(t.TempDir(), "gone")}
	_, putErr := store.Put(t.Context(), "k", nil, "")
	secretErr := store.PutSecret(t.Context(), "k", nil)
	if _, err := os.Stat(store.Dir); putErr == nil || secretErr == nil || err == nil {
		t.Errorf("writes gave %v and %v, and the folder %v", putErr, secretErr, err)
	}
}
