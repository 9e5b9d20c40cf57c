// Package splice joins two connections.
package splice

import "io"

// Both copies each way. The channel receives when either way has ended, after
// which the caller closes the two.
func Both(a, b io.ReadWriter) <-chan struct{} {
	ended := make(chan struct{}, 2)
	go func() { _, _ = io.Copy(a, b); ended <- struct{}{} }()
	go func() { _, _ = io.Copy(b, a); ended <- struct{}{} }()
	return ended
}
