//go:build linux

package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// servicePolicy is the program that Debian's packages ask before they start a service.
const servicePolicy = "/usr/sbin/policy-rc.d"

// Debian installs those of the packages that the machine lacks, and starts none of their services.
func (c *Cache) Debian(ctx context.Context, packages ...string) error {
	// It exits 1 if a package is unknown, and still lists the others.
	listing, err := exec.CommandContext(ctx, "dpkg-query",
		append([]string{"--show", "--showformat=${Package}=${db:Status-Status}\n"}, packages...)...).Output()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("the lab needs Debian's packages: %w", err)
	}
	statuses := strings.Fields(string(listing))
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool {
		return slices.Contains(statuses, name+"=installed")
	})
	if len(missing) == 0 {
		return nil
	}
	fmt.Fprintln(os.Stderr, "Installing Debian's", strings.Join(missing, ", "))
	if _, err := os.Lstat(servicePolicy); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(servicePolicy, []byte("#!/bin/sh\nexit 101\n"), 0o755); err != nil {
			return err
		}
		defer os.Remove(servicePolicy)
	}
	if err := run(ctx, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	// Not interruptible: that would leave the machine's packages half configured.
	return run(context.WithoutCancel(ctx), "env", append([]string{
		"DEBIAN_FRONTEND=noninteractive",
		"apt-get", "install", "-y", "-qq", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=120",
	}, missing...)...)
}
