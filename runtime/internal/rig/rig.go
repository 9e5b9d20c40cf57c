// Package rig is what the runtime's tests and benchmarks share: a simulated worker, a real Client, and ways to measure.
package rig

import (
	"os"
	"testing"
	"time"
)

const (
	// Loopback is where all of it listens.
	Loopback = "127.0.0.1"
	// Patience is for a machine that is very busy.
	Patience = 2 * time.Minute
)

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually fails the test unless something comes to hold within Patience.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > Patience {
			t.Fatal("it never came about that", what)
		}
	}
}

// Python is an interpreter that has Dask. Without one, the test is skipped.
func Python(t testing.TB) string {
	python := os.Getenv("LAB_PYTHON")
	if python == "" {
		t.Skip("make test sets LAB_PYTHON to an interpreter that has Dask")
	}
	return python
}
