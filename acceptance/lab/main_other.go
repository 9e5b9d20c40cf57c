//go:build !linux

package main

import "os"

func main() {
	os.Exit(skip("requested", "it needs Linux"))
}
