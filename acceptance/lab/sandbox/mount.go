//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RunDir is an empty folder in memory, for a lab's settings, keys and sockets.
const RunDir = "/run/lab"

// shadowedDirs keep their contents, but what is written there ends with the sandbox.
var shadowedDirs = []string{"/etc", "/opt", "/var/lib", "/var/log"}

func isolateMounts(cgroups cgroupSet) error {
	// Private cuts the tie to the host; shared then lets the lab's own namespaces follow this one.
	for _, propagation := range []uintptr{unix.MS_PRIVATE, unix.MS_SHARED} {
		if err := unix.Mount("", "/", "", unix.MS_REC|propagation, ""); err != nil {
			return fmt.Errorf("making the mounts private: %w", err)
		}
	}
	err := errors.Join(
		mountNew("proc", "/proc", ""),
		mountNew("sysfs", "/sys", ""),
		mountNew("tmpfs", "/run", "mode=755"),
	)
	if err != nil {
		return err
	}
	for _, dir := range shadowedDirs {
		if err := shadow(dir); err != nil {
			return err
		}
	}
	return cgroups.mount()
}

func shadow(dir string) error {
	upper, work := filepath.Join(RunDir, "shadow", dir, "upper"), filepath.Join(RunDir, "shadow", dir, "work")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	return mountNew("overlay", dir, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
}

func mountNew(kind, dir, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, dir, kind, 0, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", kind, dir, err)
	}
	return nil
}

func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

// MountReadOnly shows the folder source at target, which must exist or be below /run or a shadowed folder.
func MountReadOnly(source, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := bind(source, target); err != nil {
		return err
	}
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// MountDisk puts an empty folder on disk at target, for what is too big for memory.
func (box *Sandbox) MountDisk(target string) error {
	dir := box.scratch.path(filepath.Join("disk", target))
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.MkdirAll(target, 0o755)); err != nil {
		return err
	}
	return bind(dir, target)
}

// Extend lets folders be added to dir that end with the sandbox. Unlike in a
// shadowed folder, what is written to those already there reaches the host.
func Extend(dir string) error {
	covered, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer covered.Close()
	entries, err := covered.ReadDir(0)
	if err != nil {
		return err
	}
	if err := mountNew("tmpfs", dir, "mode=755"); err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := fmt.Sprintf("/proc/self/fd/%d/%s", covered.Fd(), entry.Name()), filepath.Join(dir, entry.Name())
		if link, notLink := os.Readlink(source); notLink == nil {
			err = os.Symlink(link, target)
		} else if entry.IsDir() {
			err = errors.Join(os.Mkdir(target, 0o755), unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""))
		}
		if err != nil {
			return fmt.Errorf("keeping %s: %w", target, err)
		}
	}
	return nil
}

// FakeFile covers a file of the kernel's, which no namespace contains, with one that holds line.
func FakeFile(path, line string) error {
	standIn := filepath.Join(RunDir, "fake", path)
	if err := WriteFiles(map[string]string{standIn: line + "\n"}); err != nil {
		return err
	}
	return bind(standIn, path)
}

// WriteFiles writes each text to its path, making folders as needed.
func WriteFiles(files map[string]string) error {
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		// A link could lead out of the sandbox's own folders.
		_ = os.Remove(path)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
