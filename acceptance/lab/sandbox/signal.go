//go:build linux

package sandbox

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopGrace is how long the command has to end after a signal.
const stopGrace = 10 * time.Second

type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return "stopped by a signal: " + e.signal.String() }

// untilSignal is cancelled by the first signal. Later ones are dropped, so that cleaning up finishes.
func untilSignal() context.Context {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { cancel(signalError{(<-signals).(syscall.Signal)}) }()
	return ctx
}

func stopSignal(ctx context.Context) syscall.Signal {
	if stop, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		return stop.signal
	}
	return syscall.SIGTERM
}
