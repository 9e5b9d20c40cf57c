//go:build unix

package acceptance

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (l *lab) expectDaskctl(code int, pattern string, args ...string) {
	l.t.Helper()
	output, got := l.daskctl(args...)
	equal(l.t, "the exit code of daskctl "+args[0], got, code)
	matches(l.t, "daskctl "+args[0], output, pattern)
}

// follow starts a daskctl that keeps running, and returns a way to wait for a line of its output.
func (l *lab) follow(env []string, args ...string) (*exec.Cmd, func(pattern string)) {
	cmd := exec.CommandContext(l.t.Context(), daskctlPath(), args...)
	cmd.Env = append(os.Environ(), env...)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	return cmd, func(pattern string) {
		l.t.Helper()
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		for lines.Scan() {
			if loosely(pattern).MatchString(lines.Text()) {
				return
			}
		}
		l.t.Fatalf("daskctl %s never printed %q", args[0], pattern)
	}
}

func TestDaskctlRunAndConnect(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		l.expectDaskctl(7, `^a  b;\$x\n$`, "run", l.id(), "--", "sh", "-c", `echo "$0"; exit 7`, "a  b;$x")
		l.expectDaskctl(128+9, "^$", "run", l.poolID("cpu"), "--", "sh", "-c", "kill -9 $$")
		l.expectDaskctl(127, "not found", "run", l.id(), "--", "no-such-command")
		l.expectDaskctl(1, "usage: daskctl run ID -- COMMAND", "run", l.id())
		certificate, _ := l.daskctl("run", l.id(), "--", "sh", "-c", `printf %s "$DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT"`)
		if _, err := os.Stat(filepath.Dir(certificate)); certificate == "" || err == nil {
			t.Errorf("daskctl run left its key behind at %q", certificate)
		}

		connecting := []string{"env", "PYTHONPATH=" + olderDask, python, "-c", "import distributed; distributed.Client().close()"}
		l.expectDaskctl(1, "this Client has .*dask 2026.7.1.*but the cluster has .*dask 2026.8.0", append([]string{"run", l.id(), "--"}, connecting...)...)
		l.expectDaskctl(0, "", append([]string{"run", "--any-versions", l.id(), "--"}, connecting...)...)

		l.expectDaskctl(0, "", "run", l.id(), "--", python, "-c", `import concurrent.futures, distributed
with concurrent.futures.ThreadPoolExecutor(8) as threads:
    list(threads.map(lambda _: distributed.Client(set_as_default=False).close(), range(32)))`)

		home := t.TempDir()
		file := filepath.Join(home, ".config", "dask", "daskctl.yaml")
		connect, awaitLine := l.follow([]string{"HOME=" + home}, "connect", l.id())
		awaitLine("Press Ctrl-C")
		l.clientWith("HOME="+home).expect("c.submit(abs, -1).result()", "1")
		l.expectDaskctl(1, "another daskctl connect keeps", "connect", l.id(), "--config", file)
		check(connect.Process.Signal(syscall.SIGINT))
		check(connect.Wait())
		equal(t, "what connect left", must(filepath.Glob(file+"*")), nil)

		check(os.WriteFile(file, []byte("mine: 1\n"), 0o600))
		l.expectDaskctl(1, "is not daskctl's", "connect", l.id(), "--config", file)
		equal(t, "the user's file", string(must(os.ReadFile(file))), "mine: 1\n")
	}))
}

func TestDaskctlStatusLogsAndScale(t *testing.T) {
	l := newLab(t)
	config := []string{cluster(""), pool("cpu", "replicas = 1"), pool("auto", ""), autoscaler("auto", 0, 1, "")}
	l.run(l.step(config...), l.step(config...).after(func() {
		l.expectDaskctl(0, `1 worker, 1 thread, 953.7 MiB.*auto autoscaled 0.*cpu fixed 1 0 0 1.*start cpu-\S+ the pool has 0 and wants 1`, "status", " "+l.id()+"\r\n")
		output, _ := l.daskctl("status", "--json", l.poolID("auto"))
		var status spec.Status
		check(json.Unmarshal([]byte(output), &status))
		if len(status.Pools) != 1 || status.Workers != 0 || strings.Contains(output, "null") {
			t.Errorf("the status of one empty pool is %s", output)
		}

		_, awaitStatus := l.follow(nil, "status", "--watch", "--json", l.id())
		_, awaitLog := l.follow(nil, "logs", "--follow", "--tail", "1", l.poolID("cpu"))
		awaitStatus(`"workers":1`)
		awaitLog(".")
		l.expectDaskctl(0, "set to 2 replicas", "scale", l.poolID("cpu"), "2")
		awaitStatus(`"workers":2`)
		l.client().do(`c.submit(lambda: print("from a task")).result()`)
		awaitLog(`^cpu-\S+ \| .*from a task`)

		l.expectDaskctl(1, "has an autoscaler", "scale", l.poolID("auto"), "2")
		l.expectDaskctl(1, "replicas: 10001 is out of range", "scale", l.poolID("cpu"), "10001")
		l.expectDaskctl(1, "scale takes a pool's", "scale", l.id(), "2")
		l.expectDaskctl(1, `pool "nope" of cluster "lab" is not found`, "status", l.poolID("nope"))
		l.expectDaskctl(1, "is not an id", "status", clusterName)

		l.expectDaskctl(0, "head: started", "logs", l.id())
		replica := l.backend.Replicas(clusterName)[0]
		l.backend.KillHead(clusterName)
		awaitStatus(`"running":false`)
		l.expectDaskctl(0, "is not running.*head_dead", "status", l.id())
		l.expectDaskctl(0, "Registered to", "logs", l.id(), "--replica", replica)
		l.expectDaskctl(1, "head_dead.*Run terraform apply", "run", l.id(), "--", "true")
	}))
}
