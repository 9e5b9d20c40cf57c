//go:build unix

package acceptance

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const hadoopUser = "alice"

// yarnBackend is a staging_dir of its own. The provider finds Hadoop through HADOOP_CONF_DIR, and daskctl by the id.
type yarnBackend struct {
	t                  testing.TB
	stagingDir, shared string
	// settings are more of the provider's.
	settings string
	yarn     *hadoop.YARN
	hdfs     *hadoop.HDFS
}

func newYARNBackend(t testing.TB) testBackend {
	if os.Getenv("LAB_RESOURCE_MANAGER") == "" {
		t.Fatal("this needs the lab: go run ./acceptance/lab yarn -- COMMAND")
	}
	// Containers run as another user.
	shared := must(os.MkdirTemp("", "shared")) //nolint:usetesting // Its parent would be closed to them.
	check(os.Chmod(shared, 0o777))
	t.Cleanup(func() { check(os.RemoveAll(shared)) })
	client := must(hadoop.NewClient(hadoopUser, nil))
	return &yarnBackend{
		// The odd name makes each test check that a path stays text.
		t: t, stagingDir: "/user/" + hadoopUser + "/" + rand.Text() + "/staging $dir's", shared: shared,
		yarn: client.YARN(strings.Split(os.Getenv("LAB_RESOURCE_MANAGER"), ",")), hdfs: client.HDFS(strings.Split(os.Getenv("LAB_WEBHDFS"), ",")),
	}
}

func (b *yarnBackend) URL() string {
	return must(yarn.Config{StagingDir: b.stagingDir}.Open(backend.Runtime{})).URL()
}

func (b *yarnBackend) SharedDir() string { return b.shared }

func (b *yarnBackend) Preamble() string {
	return fmt.Sprintf("provider \"dask\" {\nyarn = {\nstaging_dir = %q\n%s\n}\n}\n", b.stagingDir, b.settings) + defaults(nil)
}

func (b *yarnBackend) tag() string {
	return "dask-" + clusterName + "-" + spec.Digest(path.Join(b.stagingDir, clusterName))
}

// applications are the cluster's, with its trials, the newest first.
func (b *yarnBackend) applications() []hadoop.Application {
	return must(b.yarn.Applications(context.Background(), b.tag(), b.tag()+"-trial"))
}

func (b *yarnBackend) processes() processList {
	applications := b.applications()
	found := findProcesses(func(arg string) bool { return strings.Contains(arg, "daskd") })
	return slices.DeleteFunc(found, func(p labProcess) bool {
		env, _ := p.Environ()
		return strings.HasSuffix(p.args[0], "bash") || !slices.ContainsFunc(applications, func(app hadoop.Application) bool {
			return slices.ContainsFunc(env, func(entry string) bool {
				return strings.HasPrefix(entry, "CONTAINER_ID=") && strings.Contains(entry, strings.TrimPrefix(app.ID, "application")+"_")
			})
		})
	})
}

func (b *yarnBackend) CrashHead(string) { b.processes().signal(b.t, syscall.SIGKILL, isHead) }

func (b *yarnBackend) freezeHead() { b.processes().signal(b.t, syscall.SIGSTOP, isHead) }

// KillHead takes the replicas too, as the end of an application does.
func (b *yarnBackend) KillHead(string) {
	check(b.yarn.Kill(b.t.Context(), b.applications()[0].ID))
	b.awaitNoProcess()
}

// awaitNoProcess allows for the NodeManagers, which hear of an application's end at their next heartbeat.
func (b *yarnBackend) awaitNoProcess() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	_ = wait.Until(ctx, 200*time.Millisecond, func() (bool, error) { return len(b.processes()) == 0, nil })
}

func (b *yarnBackend) SignalReplica(_, replica string, signal syscall.Signal) {
	b.processes().signal(b.t, signal, isReplica(replica))
}

// run runs one of Hadoop's own commands.
func (b *yarnBackend) run(command string, args ...string) string {
	b.t.Helper()
	output, err := exec.Command(command, args...).CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s %v: %v\n%s", command, args, err, output)
	}
	return string(output)
}

func (b *yarnBackend) Outage(cluster string) func() {
	specs := path.Join(b.stagingDir, cluster, "specs")
	b.run("hdfs", "dfs", "-chmod", "000", specs)
	return func() { check(b.hdfs.Restrict(b.t.Context(), specs)) }
}

func (b *yarnBackend) Replicas(string) []string     { return b.processes().replicas() }
func (b *yarnBackend) Listeners(string) []string    { return b.processes().listeners() }
func (b *yarnBackend) CommandLines(string) []string { return b.processes().commandLines() }

// tree lists all below a folder on HDFS, each with its version.
func (b *yarnBackend) tree(dir string) (paths []string) {
	entries, err := b.hdfs.List(context.Background(), dir)
	check(hadoop.IgnoreAbsent(err))
	for _, entry := range entries {
		if paths = append(paths, path.Join(dir, entry.Name)+" "+entry.Version()); entry.Type == "DIRECTORY" {
			paths = append(paths, b.tree(path.Join(dir, entry.Name))...)
		}
	}
	return paths
}

func (b *yarnBackend) Fingerprint(string) string {
	return fmt.Sprint(strings.Join(b.tree(b.stagingDir), "\n"), len(b.applications()))
}

func (b *yarnBackend) Leftovers() []string {
	left := b.tree(b.stagingDir)
	for _, app := range b.applications() {
		if app.Alive() {
			left = append(left, app.ID)
		}
	}
	b.awaitNoProcess()
	return append(left, b.CommandLines("")...)
}

// yarnLab is for the tests that are particular to this backend.
func yarnLab(t testing.TB) (*lab, *yarnBackend) {
	if backendName != spec.YARN {
		t.Skip("this is particular to YARN")
	}
	l := newLab(t)
	return l, l.backend.(*yarnBackend)
}
