package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/clientconfig"
)

func runCommand() *cobra.Command {
	var flags accessFlags
	command := &cobra.Command{
		Use:   "run ID -- COMMAND [ARGUMENT...]",
		Short: "Run a command in which a bare Client() connects to the cluster, and pass on its exit code",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 2 || command.ArgsLenAtDash() > 1 {
				return fmt.Errorf("usage: %s", command.UseLine())
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			_, cluster, err := find(command.Context(), args[0])
			if err != nil {
				return err
			}
			return withAccess(command.Context(), cluster, flags, func(settings clientconfig.Settings) error {
				env, err := settings.Env()
				if err != nil {
					return err
				}
				return run(args[1:], env)
			})
		},
	}
	flags.addTo(command)
	return command
}

func run(args, env []string) error {
	child := exec.Command(args[0], args[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "daskctl:", err)
		return exitCode(127)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends its keys' signals to the child itself, and twice would mean more than once.
			if received == syscall.SIGTERM || received == syscall.SIGHUP || !isTerminal(os.Stdin) {
				_ = child.Process.Signal(received) // fails only if it has ended
			}
		case err := <-ended:
			failure, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, _ := failure.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitCode(128 + int(status.Signal()))
			}
			return exitCode(failure.ExitCode())
		}
	}
}
