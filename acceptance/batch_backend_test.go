//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
)

// labUser owns all that the tests give a batch system. The test itself is root, and plays the laptop.
var labUser = sync.OnceValues(func() (uid, gid int) {
	account := must(user.Lookup(os.Getenv("LAB_USER")))
	return must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
})

// batchBackend is a state_dir of its own, reached over SSH. Its files and
// processes are seen as those of the local backend are.
type batchBackend struct {
	localBackend
	// root holds all of the test's files. login is the host that the provider connects to.
	root, login string
}

func newBatchBackend(t testing.TB) testBackend {
	if os.Getenv("LAB_SSH_CONFIG") == "" {
		t.Fatalf("this needs the lab: go run ./acceptance/lab %s -- COMMAND", backendName)
	}
	root := must(os.MkdirTemp(os.Getenv("LAB_HOME"), "test")) //nolint:usetesting // Every node must see it.
	b := &batchBackend{root: root, login: "login1"}
	// The odd name makes each test check that a path stays text.
	b.localBackend = localBackend{t: t, stateDir: filepath.Join(b.root, "state $dir's"), shared: filepath.Join(b.root, "shared")}
	uid, gid := labUser()
	for _, dir := range []string{b.root, b.stateDir, b.shared} {
		check(errors.Join(os.MkdirAll(dir, 0o700), os.Chown(dir, uid, gid)))
	}
	return b
}

func (b *batchBackend) URL() string {
	return must(batch.Config{StateDir: b.stateDir, SSH: &shell.SSH{Host: b.login}}.Open(backendName, backend.Runtime{})).URL()
}

func (b *batchBackend) Preamble() string {
	return b.preamble(fmt.Sprintf("state_dir = %q, ssh = { host = %q }", b.stateDir, b.login))
}

func (*batchBackend) preamble(settings string) string {
	return fmt.Sprintf("provider \"dask\" { %s = { %s } }\n", backendName, settings) + defaults(map[string]string{"batch": `{ status_interval = "1s" }`})
}

// asUser runs Bash on a login node.
func (b *batchBackend) asUser(script string) string {
	b.t.Helper()
	cmd := exec.Command("ssh", "-F", os.Getenv("LAB_SSH_CONFIG"), "login1", "bash -lc "+shellescape.Quote("echo begin; "+script))
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	_, text, _ := strings.Cut(string(output), "begin\n")
	return strings.TrimSpace(text)
}

// jobs lists the ids of the test's jobs that wait or run, by what the system knows of their scripts.
func (b *batchBackend) jobs() []string {
	list := map[string]string{
		"slurm": `squeue --me --array --noheader --states=PD,R,S --format='%i %o' | awk 'index($0, "ROOT/") { print $1 }'`,
		"sge":   `qstat >/dev/null && { qstat -j '*' 2>/dev/null || true; } | awk '/^job_number:/ { id = $2 } /^script_file:/ && index($0, "ROOT/") { print id }'`,
		"pbs":   `qstat -f -w -t | awk -v RS= '!/job_state = [XFE]/ && index($0, "ROOT/") { print $3 }'`,
	}[backendName]
	return strings.Fields(b.asUser("set -o pipefail; " + strings.ReplaceAll(list, "ROOT", b.root)))
}

func (b *batchBackend) Leftovers() []string {
	left := slices.Concat(must(filepath.Glob(filepath.Join(b.stateDir, "*"))), b.jobs())
	for _, p := range b.processes("") {
		// One that another site started notices within a second.
		if p.args[1] != "agent" {
			left = append(left, strings.Join(p.args, " "))
		}
	}
	return left
}

// batchLab is for the tests that are particular to batch systems, or to the named ones.
func batchLab(t testing.TB, systems ...string) (*lab, *batchBackend) {
	if dialect.All[backendName] == nil || len(systems) > 0 && !slices.Contains(systems, backendName) {
		t.Skip("this is particular to other backends")
	}
	l := newLab(t)
	return l, l.backend.(*batchBackend)
}

// onBatch adds to the suite's own batch settings of a cluster.
func onBatch(settings string) string { return "batch = merge(local.batch, {\n" + settings + "\n})" }

// program is the system's command for a job, by its place in Syntax.Programs.
type program int

const (
	submitProgram program = iota
	statusProgram
	cancelProgram
)

func (p program) String() string { return dialect.All[backendName].Syntax().Programs[p] }

// wrap puts Bash in front of one of the system's commands, as sites do, and returns its entry for
// batch.commands. The Bash runs in the shared folder, and each call adds a line to calls there.
func (b *batchBackend) wrap(p program, body string) string {
	path := filepath.Join(b.root, "wrapped-"+p.String())
	b.writeProgram(path, fmt.Sprintf("#!/bin/bash\ncd %s\necho %s \"$@\" >>calls\n%s\ncd\nexec %[2]s \"$@\"\n", b.shared, p, body))
	return fmt.Sprintf("%s = [%q]", p, path)
}

func (*batchBackend) writeProgram(path, script string) {
	// A fork in another test would hold the file open for writing, and running it would fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(path, []byte(script), 0o755))
}

func commands(wrapped ...string) string { return "commands = { " + strings.Join(wrapped, ", ") + " }" }

// lines reads a file of the shared folder, which may not be there yet.
func (b *batchBackend) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(b.shared, name))
	return slices.Collect(strings.Lines(string(text)))
}

func (b *batchBackend) calls(p program) []string {
	return slices.DeleteFunc(b.lines("calls"), func(line string) bool { return !strings.HasPrefix(line, p.String()+" ") })
}

// onSystem picks the value for the lab's system.
func onSystem(slurm, pbs, sge string) string {
	return map[string]string{"slurm": slurm, "pbs": pbs, "sge": sge}[backendName]
}
