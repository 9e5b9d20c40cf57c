package ring

import (
	"slices"
	"testing"
)

func TestItKeepsTheLatestInOrder(t *testing.T) {
	for room, want := range map[int][]int{0: nil, 2: {3, 4}, 3: {2, 3, 4}, 9: {0, 1, 2, 3, 4}} {
		r := New[int](room)
		for i := range 5 {
			r.Add(i)
		}
		if got := r.All(); !slices.Equal(got, want) {
			t.Errorf("with room for %d it has %v", room, got)
		}
	}
}
