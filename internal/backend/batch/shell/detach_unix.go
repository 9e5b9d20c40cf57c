//go:build unix

package shell

import "syscall"

// detached leaves a process no terminal. The ssh for a jump host, which gets
// none of our options, then cannot prompt, and Ctrl-C does not cut off a clean-up.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
