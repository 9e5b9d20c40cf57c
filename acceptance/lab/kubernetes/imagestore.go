//go:build linux

package kubernetes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// storeFolder, in the images' folder, is the root of a containerd that has unpacked them.
const storeFolder = "containerd"

const unpackerConfig = `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`

// unpackImages has a short-lived containerd fill the store, so that no lab need pull or unpack.
func unpackImages(ctx context.Context, imagesDir string, images map[name.Reference]v1.Image) error {
	// The checkout's path may be too long for a socket.
	state, err := os.MkdirTemp("", "dask-lab-unpack-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	config, socket := filepath.Join(state, "config.toml"), filepath.Join(state, "socket")
	if err := os.WriteFile(config, []byte(unpackerConfig), 0o644); err != nil {
		return err
	}
	var log bytes.Buffer
	daemon := exec.Command("/usr/bin/containerd",
		"--config="+config, "--root="+filepath.Join(imagesDir, storeFolder), "--state="+state, "--address="+socket)
	daemon.Stdout, daemon.Stderr = &log, &log
	daemon.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
	}
	if err := daemon.Start(); err != nil {
		return err
	}
	err = importImages(ctx, socket, images)
	if err := errors.Join(err, daemon.Process.Signal(syscall.SIGTERM), daemon.Wait()); err != nil {
		return fmt.Errorf("%w\ncontainerd's log:\n%s", err, &log)
	}
	return nil
}

func importImages(ctx context.Context, socket string, images map[name.Reference]v1.Image) error {
	listens := sandbox.Accepts("unix", socket)
	for deadline := time.Now().Add(30 * time.Second); listens(ctx) != nil && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(tarball.MultiRefWrite(images, writer)) }()
	ctr := exec.CommandContext(ctx, "/usr/bin/ctr", "--address="+socket, "--namespace=k8s.io", "images", "import", "-")
	ctr.Stdin = archive
	return install.Run(ctr)
}

// borrowImageStore fills root from the cached store. Only the databases are copied:
// blobs and unpacked layers never change, so links to a read-only mount will do.
func borrowImageStore(imagesDir, root string) error {
	store := runPath("image-store")
	if err := sandbox.MountReadOnly(filepath.Join(imagesDir, storeFolder), store); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(store), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, target := filepath.Join(store, path), filepath.Join(root, path)
		switch parent := filepath.Base(filepath.Dir(path)); {
		case parent == "snapshots" && entry.IsDir():
			if err := os.Symlink(source, target); err != nil {
				return err
			}
			return fs.SkipDir
		case parent == "sha256":
			return os.Symlink(source, target)
		case entry.IsDir():
			return os.MkdirAll(target, 0o711)
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, 0o600)
	})
}
