package main

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// packed releases stand-ins for the programs, which have a given time and mode.
func packed(t *testing.T, version, folder string, modified time.Time, mode os.FileMode) release {
	r := release{version: version, compiled: t.TempDir(), providerDir: folder, toolsDir: t.TempDir()}
	for _, name := range []string{
		"daskd_linux_amd64", "daskd_linux_arm64", "daskd_darwin_arm64", "darwin_arm64/daskctl", "windows_amd64/daskctl.exe",
		"darwin_arm64/" + providerName, "windows_amd64/" + providerName + ".exe",
	} {
		path := filepath.Join(r.compiled, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(name), mode))
		check(os.Chtimes(path, modified, modified))
	}
	check(r.pack("darwin_arm64"))
	check(r.pack("windows_amd64"))
	check(r.describe())
	return r
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func TestEachArchiveHoldsItsProgramsReadyToRun(t *testing.T) {
	r := packed(t, "1.0.0", t.TempDir(), time.Now(), 0o600)
	for platform, want := range map[string][]string{
		"darwin_arm64":  {"daskd_darwin_arm64", "daskd_linux_amd64", "daskd_linux_arm64", "terraform-provider-dask_v1.0.0"},
		"windows_amd64": {"daskd_linux_amd64", "daskd_linux_arm64", "terraform-provider-dask_v1.0.0.exe"},
	} {
		archive := must(zip.OpenReader(r.providerFile(platform + ".zip")))
		var names []string
		for _, file := range archive.File {
			if names = append(names, file.Name); file.Mode() != 0o755 {
				t.Errorf("%s has mode %v", file.Name, file.Mode())
			}
		}
		check(archive.Close())
		if !slices.Equal(names, want) {
			t.Errorf("%s holds %v, want %v", platform, names, want)
		}
	}
}

func TestChecksumsDependOnContentAlone(t *testing.T) {
	first := packed(t, "1.0.0", t.TempDir(), time.Now(), 0o755)
	second := packed(t, "1.0.0", t.TempDir(), time.Now().Add(-time.Hour), 0o700)
	var want []byte
	for _, ending := range []string{"darwin_arm64.zip", "manifest.json", "windows_amd64.zip"} {
		want = fmt.Appendf(want, "%x  terraform-provider-dask_1.0.0_%s\n", sha256.Sum256([]byte(read(first.providerFile(ending)))), ending)
	}
	if got := read(second.providerFile("SHA256SUMS")); got != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAMirrorKeepsItsEarlierVersions(t *testing.T) {
	mirror := t.TempDir()
	packed(t, "1.0.1", mirror, time.Now(), 0o755)
	packed(t, "1.0.10", mirror, time.Now(), 0o755)
	r := packed(t, "1.0.1", mirror, time.Now(), 0o755)
	if index := strings.Join(strings.Fields(read(filepath.Join(mirror, "index.json"))), ""); index != `{"versions":{"1.0.1":{},"1.0.10":{}}}` {
		t.Errorf("the index is %s", index)
	}
	if lists := read(filepath.Join(mirror, "1.0.1.json")) + read(r.providerFile("SHA256SUMS")); strings.Contains(lists, "1.0.10") {
		t.Errorf("one version lists another's files:\n%s", lists)
	}
}
