// Package version names this release.
package version

// Version is that of the provider, daskd and daskctl, which are released together.
// The Makefile reads it from here, and has the linker set it when given another VERSION.
var Version = "0.1.0"
