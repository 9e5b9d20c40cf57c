package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/clientconfig"
)

// configHeader marks a file as ours to replace.
const configHeader = "# Written by daskctl connect, which removes it when it ends.\n"

func connectCommand() *cobra.Command {
	var file string
	var flags accessFlags
	command := &cobra.Command{
		Use:   "connect ID",
		Short: "Until interrupted, keep a Dask config file with which a bare Client() connects, as from a notebook",
		Args:  arguments(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			_, cluster, err := find(ctx, args[0])
			if err != nil {
				return err
			}
			return withAccess(ctx, cluster, flags, func(settings clientconfig.Settings) error {
				path, remove, err := writeConfig(file, settings)
				if err != nil {
					return err
				}
				hint := "In a Python that you start now"
				if file != "" {
					hint = fmt.Sprintf("With DASK_CONFIG=%s", path)
				}
				fmt.Fprintf(command.OutOrStdout(), "Wrote %s.\n%s, Client() connects to cluster %q. Press Ctrl-C to end.\n", path, hint, cluster.Name)
				<-ctx.Done()
				return remove()
			})
		},
	}
	command.Flags().StringVar(&file, "config", "", "the file to write (default ~/.config/dask/daskctl.yaml, which Dask reads by itself)")
	flags.addTo(command)
	return command
}

func writeConfig(path string, settings clientconfig.Settings) (written string, remove func() error, err error) {
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(home, ".config", "dask", "daskctl.yaml")
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	data, err := settings.YAML()
	if err != nil {
		return "", nil, err
	}
	present, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	if len(present) > 0 && !bytes.HasPrefix(present, []byte(configHeader)) {
		return "", nil, fmt.Errorf("%s exists and is not daskctl's; name another file with --config", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", nil, err
	}

	// The lock has a file of its own, since on Windows it would keep Dask from reading.
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return "", nil, err
	} else if !locked {
		return "", nil, fmt.Errorf("another daskctl connect keeps %s; end it, or name another file with --config", path)
	}
	remove = func() error { return errors.Join(os.RemoveAll(path), lock.Close(), os.RemoveAll(lock.Path())) }
	if err := os.WriteFile(path, append([]byte(configHeader), data...), 0o600); err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return path, remove, nil
}
