//go:build unix

package shell

import "syscall"

// detached leaves a process no terminal, so that a ProxyCommand cannot prompt, and Ctrl-C does not cut off a clean-up.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
