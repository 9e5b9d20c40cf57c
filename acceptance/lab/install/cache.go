//go:build linux

// Package install fetches what the labs need and keeps it below .tools/lab.
package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Cache is the folder of installed things. One process at a time has it open.
type Cache struct {
	checkout string
	dir      string
	lock     *os.File
}

// Open waits for its turn at the cache of the checkout that holds the working folder.
func Open(ctx context.Context) (*Cache, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the checkout with go env: %w", err)
	}
	checkout := filepath.Dir(strings.TrimSpace(string(goMod)))
	if _, err := os.Stat(filepath.Join(checkout, condaScript)); err != nil {
		return nil, errors.New("the working folder must be inside the provider's checkout")
	}
	cache := &Cache{checkout: checkout, dir: filepath.Join(checkout, ".tools", "lab")}
	// Containers and jobs read what is installed as another user.
	unix.Umask(0o022)
	if err := os.MkdirAll(cache.dir, 0o755); err != nil {
		return nil, err
	}
	if cache.lock, err = os.Open(cache.dir); err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(cache.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return cache, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			cache.Close()
			return nil, fmt.Errorf("waiting for another lab to finish installing: %w", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Close lets the next process in.
func (c *Cache) Close() { c.lock.Close() }

// Folder returns a folder that build has filled, now or earlier with the same inputs.
// Other inputs get another folder, so that a running lab never sees its files change.
func (c *Cache) Folder(name string, inputs []string, build func(dir string) error) (string, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	dir := filepath.Join(c.dir, fmt.Sprintf("%s-%x", name, digest[:6]))
	done := dir + ".done"
	_, doneErr := os.Stat(done)
	if _, dirErr := os.Stat(dir); doneErr == nil && dirErr == nil {
		return dir, nil
	}
	fmt.Fprintf(os.Stderr, "Installing %s in %s\n", name, dir)
	if err := errors.Join(os.RemoveAll(done), os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", errors.Join(fmt.Errorf("installing %s: %w", name, err), os.RemoveAll(dir))
	}
	return dir, os.WriteFile(done, nil, 0o644)
}

// GoModules fills Go's module cache, which is all that go build has inside a lab.
func (c *Cache) GoModules(ctx context.Context) error {
	return run(ctx, "go", "-C", c.checkout, "mod", "download")
}

func run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	return Run(cmd)
}

// Run runs a command to its end. Its error holds what the command printed.
func Run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
