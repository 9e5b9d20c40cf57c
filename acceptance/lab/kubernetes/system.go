//go:build linux

package kubernetes

import (
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const busybox = "/bin/busybox"

var (
	// systemLibraries are glibc's, and those that wheels expect of any Linux.
	systemLibraries = []string{
		"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2",
		"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1",
	}
	lddLibc      = regexp.MustCompile(`libc\.so\.6 => (\S+)`)
	lddLoader    = regexp.MustCompile(`(?m)^\s*(/\S+)`)
	systemConfig = map[string]string{
		"/etc/passwd":        "root:x:0:0:root:/root:/bin/sh\n",
		"/etc/group":         "root:x:0:\n",
		"/etc/nsswitch.conf": "hosts: files dns\n",
	}
)

// writeSystem writes the least that Python and shell scripts need: this machine's libraries and busybox.
func writeSystem(layer *layerWriter) {
	layer.dir("/tmp", 0o1777)
	layer.dir("/root", 0o700)
	for _, path := range slices.Sorted(maps.Keys(systemConfig)) {
		layer.file(path, 0o644, []byte(systemConfig[path]))
	}

	layer.copy(busybox, busybox)
	applets, err := exec.Command(busybox, "--list").Output()
	layer.fail(err)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			layer.symlink("/bin/"+applet, busybox)
		}
	}
	layer.symlink("/usr/bin/env", busybox)

	linked, err := exec.Command("ldd", "/bin/sh").Output()
	libc, loader := lddLibc.FindSubmatch(linked), lddLoader.FindSubmatch(linked)
	if libc == nil || loader == nil {
		layer.fail(errors.Join(errors.New("ldd does not show where glibc is"), err))
		return
	}
	layer.copy(string(loader[1]), string(loader[1]))
	for _, library := range systemLibraries {
		path := filepath.Join(filepath.Dir(string(libc[1])), library)
		layer.copy(path, path)
	}
}
