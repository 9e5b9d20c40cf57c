//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/provider"
)

// buildRelease puts the provider and daskd in a mirror under another version.
func buildRelease(mirror, release string) {
	folder := filepath.Join(mirror, provider.Address, release, platform)
	for name, source := range map[string]string{"terraform-provider-dask_v" + release: ".", "daskd_" + platform: "./cmd/daskd"} {
		succeed(append(os.Environ(), "CGO_ENABLED=0"), "..", "go", "build", "-trimpath", "-buildvcs=false",
			"-ldflags=-s -w -X github.com/daskform/terraform-provider-dask/internal/version.Version="+release,
			"-o", filepath.Join(folder, name), source)
	}
}

func TestAProviderUpgradeNeedsNothingOfTheOldPackage(t *testing.T) {
	const next = "99.0.0"
	l, b := localLab(t)
	mirror := t.TempDir()
	check(os.CopyFS(mirror, os.DirFS(installed().release)))
	user := l.newUser(homeWithMirror(t, mirror))
	user.write(cluster(""), pool("cpu", "replicas = 1"))
	user.exits(0, "init")
	user.apply()
	c := l.client()
	c.scatterEverywhere()
	processes := func() map[int32][]string {
		found := map[int32][]string{}
		for _, p := range b.processes(clusterName) {
			found[p.Pid] = p.args
		}
		return found
	}
	before, workers := processes(), l.workers()

	check(os.RemoveAll(mirror))
	check(os.RemoveAll(filepath.Join(user.dir, ".terraform")))
	buildRelease(mirror, next)
	matches(t, "init", user.exits(0, "init -upgrade"), "Installed "+provider.Address+" v"+next)
	user.exits(0, "plan -detailed-exitcode")

	// The old head starts a replica for the new provider.
	user.write(cluster(""), pool("cpu", "replicas = 2"))
	user.apply()
	after := processes()
	for pid, args := range before {
		equal(t, "a process from before the upgrade", after[pid], args)
	}
	equal(t, "the workers", len(l.workers()), len(workers)+1)
	c.expectScatteredData()
	c.close()

	runningVersion := func() (text string) {
		for _, p := range b.processes(clusterName) {
			if isHead(p.args) {
				text += user.beside(p.args[0], "--version")
			}
		}
		return text
	}
	matches(t, "the head's version", runningVersion(), version.Version)
	user.write(cluster(`runtime_version = "`+next+`"`), pool("cpu", "replicas = 1"))
	user.apply()
	matches(t, "the head's version once it is asked for", runningVersion(), next)
	user.destroy()
}
