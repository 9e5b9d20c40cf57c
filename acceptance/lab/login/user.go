//go:build linux

package login

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// The ordinary user who submits jobs.
const (
	User = "alice"
	Home = "/home/" + User
)

const (
	secondFactor = "246810"
	// banner has numbers that a careless reader could take for a job's id.
	banner = `echo "Welcome to the lab. Maintenance on 14 March; call 5550123 for help."` + "\n"
)

func addUser(ctx context.Context, box *sandbox.Sandbox) error {
	if err := sandbox.Extend(filepath.Dir(Home)); err != nil {
		return err
	}
	if err := box.MountDisk(Home); err != nil {
		return err
	}
	if err := sandbox.AddUser(ctx, User, "--home-dir", Home, "--shell", "/bin/bash"); err != nil {
		return err
	}
	if err := sandbox.Feed(ctx, User+":"+secondFactor+"\n", "/usr/sbin/chpasswd", "--crypt-method", "SHA512"); err != nil {
		return err
	}
	if err := sandbox.Do(ctx, "chown", User+":", Home); err != nil {
		return err
	}
	return sandbox.WriteFiles(map[string]string{"/etc/profile.d/lab-banner.sh": banner})
}

// Profile gives login shells and the command the variables of a batch system, and puts bin first on their PATH.
func Profile(bin string, variables map[string]string) error {
	script := fmt.Appendf(nil, "export PATH='%s':\"$PATH\"\n", bin)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		script = fmt.Appendf(script, "export %s='%s'\n", name, variables[name])
	}
	if err := sandbox.WriteFiles(map[string]string{"/etc/profile.d/lab-batch.sh": string(script)}); err != nil {
		return err
	}
	if err := os.Setenv("PATH", bin+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	return sandbox.Export(variables)
}
