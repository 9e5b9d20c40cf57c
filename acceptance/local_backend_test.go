//go:build unix

package acceptance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
)

type localBackend struct {
	t                testing.TB
	stateDir, shared string
}

func newLocalBackend(t testing.TB) testBackend {
	// The space makes each test check that a path stays one word.
	root := must(filepath.EvalSymlinks(t.TempDir()))
	return &localBackend{t: t, stateDir: filepath.Join(root, "state dir"), shared: t.TempDir()}
}

func (b *localBackend) URL() string       { return must(local.URL(b.stateDir)) }
func (b *localBackend) SharedDir() string { return b.shared }

func (b *localBackend) Preamble() string { return localPreamble(strconv.Quote(b.stateDir)) }

func localPreamble(stateDir string) string {
	return fmt.Sprintf("provider \"dask\" { local = { state_dir = %s } }\n", stateDir) + defaults(nil)
}

func (b *localBackend) processes(cluster string) processList {
	found := findProcesses(func(arg string) bool { return strings.HasPrefix(arg, filepath.Join(b.stateDir, cluster)+"/") })
	// In a job, workers have their files elsewhere.
	for _, p := range found {
		if children, _ := p.Children(); p.args[1] == "replica" {
			for _, child := range children {
				args, _ := child.CmdlineSlice()
				if len(args) > 1 && !slices.ContainsFunc(found, func(known labProcess) bool { return known.Pid == child.Pid }) {
					found = append(found, labProcess{child, args})
				}
			}
		}
	}
	return found
}

func isSupervisor(args []string) bool { return slices.Contains(args, "--supervise") }
func isHead(args []string) bool       { return args[1] == "head" && !isSupervisor(args) }

func (b *localBackend) CrashHead(cluster string) {
	b.processes(cluster).signal(b.t, syscall.SIGKILL, isHead)
}

func (b *localBackend) KillHead(cluster string) {
	found := b.processes(cluster)
	found.signal(b.t, syscall.SIGSTOP, isSupervisor)
	found.signal(b.t, syscall.SIGKILL, isHead)
	found.signal(b.t, syscall.SIGKILL, isSupervisor)
}

func (b *localBackend) SignalReplica(cluster, replica string, signal syscall.Signal) {
	b.processes(cluster).signal(b.t, signal, isReplica(replica))
}

// Outage puts a link to itself in the place of the specs, since permissions do not stop root.
func (b *localBackend) Outage(cluster string) func() {
	specs := filepath.Join(b.stateDir, cluster, "specs")
	loop := filepath.Join(specs, "outage.json")
	check(os.Symlink(loop, loop))
	return func() { check(os.Remove(loop)) }
}

func (b *localBackend) Replicas(cluster string) []string { return b.processes(cluster).replicas() }

func (b *localBackend) Listeners(cluster string) []string { return b.processes(cluster).listeners() }

func (b *localBackend) CommandLines(cluster string) []string {
	return b.processes(cluster).commandLines()
}

func (b *localBackend) Fingerprint(string) string {
	var entries []string
	check(filepath.WalkDir(b.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) || entry.Name() == "logs" {
			return filepath.SkipDir
		}
		if strings.HasPrefix(entry.Name(), "lease.") {
			return nil // a head's beat
		}
		entries = append(entries, fmt.Sprint(path, must(entry.Info()).ModTime()))
		return err
	}))
	return strings.Join(entries, "\n")
}

func (b *localBackend) Leftovers() []string {
	return append(must(filepath.Glob(filepath.Join(b.stateDir, "*"))), b.CommandLines("")...)
}

// localLab is for the tests that are particular to this backend.
func localLab(t *testing.T) (*lab, *localBackend) {
	if backendName != "local" {
		t.Skip("this is particular to the local backend")
	}
	l := newLab(t)
	return l, l.backend.(*localBackend)
}
