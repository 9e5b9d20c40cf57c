package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/image"
	"github.com/daskform/terraform-provider-dask/internal/version"
)

type imageFlags struct {
	base, repository, output, runtimeDir string
	bare                                 bool
}

func imageCommand() *cobra.Command {
	var flags imageFlags
	timeout := durationFlag{30 * time.Minute}
	command := &cobra.Command{
		Use:   "image (--base IMAGE | --bare) (--repository REPOSITORY | --output FILE)",
		Short: "Add daskd to an image that has Dask, as dask_image does, and print the result's pinned name or digest",
		Args:  arguments(0),
		RunE: func(command *cobra.Command, _ []string) error {
			if flags.bare == (flags.base != "") || (flags.repository == "") == (flags.output == "") {
				return fmt.Errorf("usage: %s", command.UseLine())
			}
			// An interrupt must not leave half an archive behind.
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			ctx, cancel := context.WithTimeout(ctx, timeout.Duration)
			defer cancel()
			result, err := flags.run(ctx)
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("%w; if the registry is only slow, raise --timeout", err)
			}
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), result)
			}
			return err
		},
	}
	command.Flags().StringVar(&flags.base, "base", "", "an `IMAGE` that has Dask")
	command.Flags().BoolVar(&flags.bare, "bare", false, "use no base: the image is only daskd, for COPY --from")
	command.Flags().StringVar(&flags.repository, "repository", "", "push to this `REPOSITORY`")
	command.Flags().StringVar(&flags.output, "output", "", "write an OCI archive to this `FILE`")
	command.Flags().StringVar(&flags.runtimeDir, "runtime-dir", "", "the `FOLDER` with daskd_linux_amd64 and daskd_linux_arm64 (default: the provider's package)")
	command.Flags().Var(&timeout, "timeout", "give up after this long")
	return command
}

func (f imageFlags) run(ctx context.Context) (string, error) {
	folder, err := findRuntime(f.runtimeDir)
	if err != nil {
		return "", err
	}
	daskd := backend.Runtime{Version: version.Version, Dir: folder}
	if f.repository != "" {
		return image.Publish(ctx, f.base, f.repository, daskd)
	}
	built, err := image.Assemble(ctx, f.base, daskd)
	if err != nil {
		return "", err
	}
	return built.Digest(), built.WriteArchive(f.output, version.Version)
}

// findRuntime uses the provider's own binaries, so that daskctl and dask_image give the same digest.
func findRuntime(given string) (string, error) {
	folders := []string{given}
	if given == "" {
		folders = packageFolders()
	}
	for _, folder := range folders {
		for _, binary := range []string{"daskd_linux_amd64", "daskd_linux_arm64"} {
			if _, err := os.Stat(filepath.Join(folder, binary)); err == nil {
				return folder, nil
			}
		}
	}
	return "", fmt.Errorf("found no daskd_linux_amd64 or daskd_linux_arm64 in %s; set --runtime-dir to the folder of provider %s",
		strings.Join(folders, " or "), version.Version)
}

// packageFolders lists where make build and make install put the provider of this version.
func packageFolders() (folders []string) {
	inMirror := filepath.Join("terraform.local", "daskform", "dask", version.Version, runtime.GOOS+"_"+runtime.GOARCH)
	if executable, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(executable); err == nil {
			folders = append(folders, filepath.Join(filepath.Dir(resolved), "..", "mirror", inMirror))
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".terraform.d", "plugins", inMirror))
	}
	return folders
}
