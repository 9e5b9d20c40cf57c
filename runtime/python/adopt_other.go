//go:build unix && !linux

package python

// adoptOrphans is for Linux alone, so elsewhere no worker is forked. On macOS
// none may be: its system libraries, which numpy loads, do not survive a fork.
func adoptOrphans() (stop func(), able bool) { return nil, false }
