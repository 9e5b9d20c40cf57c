//go:build unix

package acceptance

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/version"
)

const (
	clusterName = "lab"
	// patience bounds each wait. It is far above any honest time, so that a slow machine fails nothing.
	patience = 90 * time.Second
)

// lab is one test's own backend, with one cluster's name reserved in it.
type lab struct {
	t       testing.TB
	backend testBackend
	cluster manage.Cluster
	// providerVersion is the release that the next Terraform command meets.
	providerVersion string
	spy             spy
}

func newLab(t testing.TB) *lab {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return newSequentialLab(t)
}

// newSequentialLab is for tests that change the process's environment.
func newSequentialLab(t testing.TB) *lab {
	newBackend := backends[backendName]
	if newBackend == nil {
		t.Fatalf("LAB_BACKEND is %q, which the suite does not know", backendName)
	}
	l := &lab{t: t, backend: newBackend(t), providerVersion: version.Version}
	l.cluster = manage.Cluster{Site: must(manage.Open(l.backend.URL())), Name: clusterName}
	t.Cleanup(func() { check(l.cluster.Destroy(context.Background())) })
	return l
}

// check and must are for the test's own plumbing, which has no reason to fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// loosely compiles a pattern that still matches after Terraform has wrapped the text.
func loosely(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, " ", `\s+`))
}

func matches(t testing.TB, what, text, pattern string) {
	t.Helper()
	if !loosely(pattern).MatchString(text) {
		t.Errorf("%s does not match %q:\n%s", what, pattern, text)
	}
}

// ifProbed drops steps that rest on trying an interpreter with no replica, where the backend cannot.
func (l *lab) ifProbed(s *step) *step {
	_, able := l.cluster.Site.(backend.Prober)
	s.SkipFunc = func() (bool, error) { return !able, nil }
	return s
}

// ifHeadIsProbed keeps a step on batch systems and YARN too, which try a head's interpreter but cannot try a pool's.
func (l *lab) ifHeadIsProbed(s *step) *step {
	if dialect.All[backendName] != nil || backendName == spec.YARN {
		return s
	}
	return l.ifProbed(s)
}

func (l *lab) id() string                { return l.cluster.ID().String() }
func (l *lab) poolID(pool string) string { return l.cluster.ID().PoolID(pool).String() }

func (l *lab) status() *spec.Status {
	l.t.Helper()
	status, err := l.cluster.Status(l.t.Context())
	if err != nil {
		l.t.Fatal(err)
	}
	return status
}

func (l *lab) eventually(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			status, _ := l.daskctl("status", l.id())
			l.t.Fatalf("gave up waiting until %s\n%s\n%s", what, status, l.logs())
		}
	}
}

// await returns the first status that satisfies holds.
func (l *lab) await(what string, holds func(*spec.Status) bool) (status *spec.Status) {
	l.t.Helper()
	l.eventually(what, func() bool {
		status = l.status()
		return holds(status)
	})
	return status
}

// awaitSize waits until a pool has exactly n replicas, all ready.
func (l *lab) awaitSize(pool string, n int) {
	l.t.Helper()
	l.await("pool "+pool+" has "+spec.Count(n, "ready replica"), func(s *spec.Status) bool {
		return s.Running && s.Pool(pool).Ready == n && len(s.Pool(pool).Replicas) == n
	})
}

func withCode(problems []spec.Problem, code spec.Code) []spec.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p spec.Problem) bool { return p.Code != code })
}

func (l *lab) awaitProblem(code spec.Code) string {
	l.t.Helper()
	status := l.await("there is a problem "+string(code), func(s *spec.Status) bool { return len(withCode(s.Problems, code)) > 0 })
	return withCode(status.Problems, code)[0].Error()
}

func (l *lab) awaitIncident(pattern string) {
	l.t.Helper()
	l.await("an incident matches "+pattern, func(s *spec.Status) bool {
		return slices.ContainsFunc(s.Incidents, func(p spec.Problem) bool { return loosely(pattern).MatchString(p.Error()) })
	})
}

func (l *lab) decisions(pool, action string) []spec.Decision {
	return slices.DeleteFunc(l.status().Decisions, func(d spec.Decision) bool { return d.Pool != pool || d.Action != action })
}

// workers returns the workers' addresses, each of which only one process ever has.
func (l *lab) workers() (addresses []string) {
	for _, w := range l.status().WorkerList {
		addresses = append(addresses, w.Address)
	}
	slices.Sort(addresses)
	return addresses
}

// logs returns those of the head and of each pool's replicas.
func (l *lab) logs() string {
	ids := []spec.ID{l.cluster.ID()}
	if specs, err := l.cluster.Specs(l.t.Context()); err == nil {
		for pool := range specs.Pools {
			ids = append(ids, l.cluster.ID().PoolID(pool))
		}
	}
	var logs bytes.Buffer
	for _, id := range ids {
		if err := l.cluster.Site.Logs(l.t.Context(), id, backend.LogQuery{}, &logs); !errors.Is(err, backend.ErrNotFound) {
			check(err)
		}
	}
	return logs.String()
}

// editRecord changes a stored record as a person with an editor would. A nil result deletes it.
func (l *lab) editRecord(id spec.ID, edit func([]byte) []byte) {
	store, key := l.cluster.Site.Store(clusterName), backend.Key(id)
	record := must(store.List(l.t.Context()))[key]
	if data := edit(record.Data); data == nil {
		check(store.Delete(l.t.Context(), key, record.Version))
	} else {
		must(store.Put(l.t.Context(), key, data, record.Version))
	}
}

func replacing(old, replacement string) func([]byte) []byte {
	return func(data []byte) []byte {
		if !bytes.Contains(data, []byte(old)) {
			panic("the record has no " + old)
		}
		return bytes.Replace(data, []byte(old), []byte(replacement), 1)
	}
}

func deleting([]byte) []byte { return nil }

// daskctl returns the command's output and exit code.
func (l *lab) daskctl(args ...string) (string, int) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, daskctlPath(), args...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}
