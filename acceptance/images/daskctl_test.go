package images

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/image"
	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/provider"
)

func TestDaskctlImage(t *testing.T) {
	l := newLab(t)
	l.upgrade(version.Version)()
	dist, home := t.TempDir(), t.TempDir()
	binary := filepath.Join(dist, "bin", "daskctl")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "../../cmd/daskctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect := func(code int, want string, args ...string) {
		t.Helper()
		command := exec.Command(binary, append([]string{"image"}, args...)...)
		command.Env = append(os.Environ(), "HOME="+home)
		output, _ := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != code || !strings.Contains(string(output), want) {
			t.Errorf("daskctl image %v: got %d and %q, want %d and %q", args, got, output, code, want)
		}
	}
	push := []string{"--base", l.base, "--repository", l.repository}
	expect(1, "set --runtime-dir", push...)
	expect(1, "usage:", "--repository", l.repository)
	expect(1, "usage:", "--bare")
	expect(1, "has a tag", "--base", l.base, "--repository", l.repository+":1", "--runtime-dir", l.runtime.Dir)
	expect(1, "--timeout", append(push, "--timeout", "30")...)

	// The provider's own result, in another repository, gives the digest to expect.
	_, digest, _ := strings.Cut(imagetest.Must(image.Publish(t.Context(), l.base, l.repository+"/other", l.runtime)), "@")
	ref := l.repository + "@" + digest
	expect(0, ref+"\n", append(push, "--runtime-dir", l.runtime.Dir)...)
	l.expectImage(ref, "first", version.Version)

	for _, mirror := range []string{filepath.Join(home, ".terraform.d", "plugins"), filepath.Join(dist, "mirror")} {
		folder := filepath.Join(mirror, provider.Address, version.Version, runtime.GOOS+"_"+runtime.GOARCH)
		imagetest.Must(0, os.CopyFS(folder, os.DirFS(l.runtime.Dir)))
		archive := filepath.Join(t.TempDir(), "images", "dask.tar")
		expect(0, digest+"\n", "--base", l.base, "--output", archive)
		if _, err := os.Stat(archive); err != nil {
			t.Error(err)
		}
		imagetest.Must(0, os.RemoveAll(mirror))
	}
}
