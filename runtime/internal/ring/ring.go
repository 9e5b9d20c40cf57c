// Package ring keeps the latest few of many items, with no allocation for each.
package ring

import "slices"

// Ring is not safe for concurrent use.
type Ring[T any] struct {
	items []T
	// oldest is where the next goes, once it is full.
	oldest int
}

// New returns one with room for some items, which may be none.
func New[T any](room int) Ring[T] { return Ring[T]{items: make([]T, 0, room)} }

// Add drops the oldest if it is full.
func (r *Ring[T]) Add(item T) {
	if len(r.items) < cap(r.items) {
		r.items = append(r.items, item)
	} else if len(r.items) > 0 {
		r.items[r.oldest] = item
		if r.oldest++; r.oldest == len(r.items) {
			r.oldest = 0
		}
	}
}

// All returns a copy, the oldest first.
func (r *Ring[T]) All() []T { return slices.Concat(r.items[r.oldest:], r.items[:r.oldest]) }
