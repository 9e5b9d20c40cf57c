//go:build unix

package acceptance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

// packEnvironment is what venv-pack makes: links to the nodes' interpreter, with packages of its own.
func (b *yarnBackend) packEnvironment(name, module string, options ...string) string {
	dir := filepath.Join(b.t.TempDir(), "venv")
	b.run(python, slices.Concat([]string{"-m", "venv", "--without-pip", dir}, options)...)
	packages := must(filepath.Glob(filepath.Join(dir, "lib/python3*/site-packages")))[0]
	check(os.WriteFile(filepath.Join(packages, "packed.py"), []byte(module), 0o644))
	archive := filepath.Join(b.shared, name)
	b.run("tar", "-czf", archive, "-C", dir, ".")
	return archive
}

func (b *yarnBackend) uploads() []string {
	return b.tree(path.Join(b.stagingDir, clusterName, "files"))
}

func onYARN(format string, args ...any) string {
	return "python = \"python3\"\nyarn = {\n" + fmt.Sprintf(format, args...) + "\n}"
}

func TestYARNTwoWorkersRunFromAnArchiveThatIsUploadedOnce(t *testing.T) {
	l, b := yarnLab(t)
	archive := b.packEnvironment("my $env's.TAR.GZ", "RELEASE = 1", "--system-site-packages")
	module, table := filepath.Join(b.shared, "helpers.py"), path.Dir(b.stagingDir)+"/a table.tgz"
	check(os.WriteFile(module, []byte("NAME = 'helpers'"), 0o644))
	check(b.hdfs.MakeDir(t.Context(), path.Dir(table)))
	packed := must(os.ReadFile(b.packEnvironment("table.tgz", "")))
	check(b.hdfs.Create(t.Context(), table, io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed)))))
	settings := onYARN(`environment = %q, files = { "helpers.py" = %q }, archives = { table = %q }`, archive, module, "hdfs://"+table)
	workers := pool("cpu", "replicas = 2\ncores = 2\nprocesses = 1\nmemory = \"8GiB\"")
	const seen = `c.submit(lambda: [__import__("packed").RELEASE, __import__("helpers").NAME, os.path.exists("table/pyvenv.cfg")], pure=False).result()`
	var uploads, replicas []string
	l.run(
		l.step(cluster(settings), workers, allDataSources("cpu")).
			has("data.dask_cluster.main", "workers", "2", "threads", "4", "memory_bytes", fmt.Sprint(16<<30)).quietly().then(func() {
			l.client().expect(seen, `[1, "helpers", true]`)
			uploads, replicas = b.uploads(), b.Replicas(clusterName)
			equal(t, "uploads: daskd, the environment and the module", len(uploads), 3)

			stranger := must(hadoop.NewClient("bob", nil)).HDFS(strings.Split(os.Getenv("LAB_WEBHDFS"), ","))
			b.run("hdfs", "dfs", "-chmod", "755", path.Dir(b.stagingDir), b.stagingDir)
			if !b.hdfs.Secure() {
				_, err := stranger.Read(t.Context(), path.Join(b.stagingDir, clusterName, "secrets/client.json"), 100)
				equal(t, "another user is refused the keys", errors.Is(err, backend.ErrForbidden), true)
			}
			for line := range strings.Lines(b.run("hdfs", "dfs", "-ls", "-R", path.Join(b.stagingDir, clusterName))) {
				matches(t, "a staged file", line, "^(-rw-|drwx)------ ")
			}
		}),
		l.step(cluster(settings+"\nenv = { A = \"b\" }"), workers).planWarns("will restart").then(func() {
			equal(t, "the uploads after a restart", b.uploads(), uploads)
			equal(t, "the replicas after a restart", b.Replicas(clusterName), replicas)
		}),
		l.step(cluster(settings+"\nenv = { A = \"b\" }"), workers).
			after(func() { b.packEnvironment(filepath.Base(archive), "RELEASE = 2", "--system-site-packages") }).
			plans("dask_cluster.main", "Update").planWarns("will restart").then(func() {
			l.client().expect(seen, `[2, "helpers", true]`)
			now := b.uploads()
			equal(t, "uploads", len(now), 3)
			equal(t, "those that were there before", len(slices.DeleteFunc(now, func(u string) bool { return !slices.Contains(uploads, u) })), 2)
		}),
	)
}

func TestYARNAnApplicationThatEndsBeforeItIsReadyFailsTheApplyWithItsWords(t *testing.T) {
	l, b := yarnLab(t)
	nested, broken := filepath.Join(b.shared, "nested.tgz"), filepath.Join(b.shared, "broken.tar.gz")
	bare := b.packEnvironment("bare.tgz", "")
	b.run("tar", "-czf", nested, "-C", b.shared, "bare.tgz")
	check(os.WriteFile(broken, []byte("not an archive"), 0o644))
	const ended = `application_\d+_\d+ ended as FAILED; YARN's diagnostics: `
	l.run(
		l.step(cluster(onYARN("environment = %q", bare))).fails("dask_missing.*"+ended+".*No module named.*Log tail:.*No module named"),
		l.step(cluster(onYARN("environment = %q", nested))).fails("python_missing.*"+ended+"the environment has no bin/python3; at its top is: bare.tgz"),
		l.step(cluster(onYARN("environment = %q", broken))).fails(ended+".*Download and unpack failed"),
		l.step(cluster(onYARN(`environment = "absent.tgz"`))).fails("yarn.environment: absent.tgz: it is not found on this machine"),
		l.step(cluster(`yarn = { queue = "closed" }`)).fails(ended+".*root.closed is STOPPED"),
		l.step(cluster(`yarn = { queue = "nowhere" }`)).fails(`application_\d+_\d+.*unknown queue: nowhere.*such as yarn.queue`),
		l.step(cluster(`yarn = { head_memory = "17GiB" }`)).fails(`the head asks for 17 GiB \(17408 MiB\), and YARN's largest container has 16 GiB.*Lower yarn.head_memory`),
		l.step().then(func() { equal(t, "what the failures left", b.Leftovers(), nil) }),
	)
}

func TestYARNAClusterThatWorksIsKeptWhenItsNewEnvironmentDoesNot(t *testing.T) {
	l, b := yarnLab(t)
	var before []string
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { before = l.workers() }),
		l.step(cluster(onYARN("environment = %q", b.packEnvironment("bare.tgz", ""))), pool("cpu", "replicas = 1")).
			fails("dask_missing.*nothing was changed.*No module named"),
		l.step(cluster(""), pool("cpu", "replicas = 1")).plansNothing().then(func() { equal(t, "the workers", l.workers(), before) }),
	)
}

func TestYARNAFileMayChangeAfterThePlanOrBeUnreadableAtTheDestroy(t *testing.T) {
	l, b := yarnLab(t)
	file := filepath.Join(b.shared, "table")
	check(os.WriteFile(file, []byte("old"), 0o644))
	settings := fmt.Sprintf("yarn = { files = { table = %q } }\n", file)
	terraform := l.cli(cluster(settings))
	terraform.apply()
	terraform.write(cluster(settings + `certificate_lifetime = "2h"`))
	terraform.exits(0, "plan -out=saved")
	check(os.WriteFile(file, []byte("new"), 0o644))
	terraform.exits(0, "apply saved")
	terraform.exits(0, "plan -detailed-exitcode")

	check(errors.Join(os.Remove(file), os.Mkdir(file, 0o755)))
	matches(t, "the plan", terraform.exits(0, "plan"), "A file cannot be read.*it is not a file")
	terraform.destroy()
}

func TestYARNTheExampleRuns(t *testing.T) {
	l, b := yarnLab(t)
	l.runExample("TF_VAR_environment=" + b.packEnvironment("env.tar.gz", "", "--system-site-packages"))
	equal(t, "what is left in the default staging_dir", b.tree("/user/"+hadoopUser+"/.dask"), nil)
}
