package main

import (
	"fmt"
	"os"
)

// skip says why a lab cannot run here and returns the exit code. CI must not pass by skipping.
func skip(name, reason string) int {
	if os.Getenv("CI") == "true" {
		fmt.Fprintf(os.Stderr, "the %s lab cannot run, and CI may not skip it: %s\n", name, reason)
		return 1
	}
	fmt.Fprintf(os.Stderr, "skipping the %s lab: %s\n", name, reason)
	return 0
}
