package kubernetes

import (
	"errors"
	"sync"
)

// each calls do for all items at once: over a long link, the round trips are the whole cost.
func each[T any](items []T, do func(int, T) error) error {
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { errs[i] = do(i, item) })
	}
	calls.Wait()
	return errors.Join(errs...)
}
