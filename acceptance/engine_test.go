//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// pythonSchedulers is for counts of files, which the Go scheduler does without.
func pythonSchedulers() int {
	if engineName == spec.EnginePython {
		return 1
	}
	return 0
}

func TestChangingTheEngineRestartsTheHeadAndNamesSettingsThatWillNotCount(t *testing.T) {
	l := newLab(t)
	on := func(engine string) string {
		return cluster(`config = { "distributed.scheduler.no-workers-timeout" = "1h" }` + "\nengine = \"" + engine + `"`)
	}
	const tasks = "c.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))"
	l.run(
		l.step(on("python"), pool("cpu", "replicas = 1")).then(func() { l.client().expect(tasks, "0") }),
		l.step(on("go"), pool("cpu", "replicas = 1")).planWarns(`(?s)no-workers-timeout means nothing to the Go scheduler.*will restart`).then(func() {
			l.awaitSize("cpu", 1)
			c := l.client()
			c.expect("c.submit(abs, -7).result()", "7")
			c.raises(tasks, `NotImplementedError.*engine = "python"`)
		}),
	)
}

func TestGraphsThatNeverExpandHoldUpNoOtherClientAndGoWithTheirOwn(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(`engine = "go"`), pool("cpu", "replicas = 1")).then(func() {
		c := l.client()
		c.do(`class Endless:
    def __reduce__(self):
        return eval, (f"__import__('os').getpid() == {os.getpid()} or __import__('time').sleep(3600)",)
cancelled = c.submit(abs, -1)
cancelled.cancel()`)
		// There are more of them than there are processes to expand graphs.
		for i := range 5 {
			c.do("other = Client(set_as_default=False)\nendless = other.submit(id, Endless(), pure=False)\ntime.sleep(0.3)")
			c.expect(fmt.Sprintf("c.cancel(cancelled); c.submit(abs, -%d).result()", i+2), fmt.Sprint(i+2))
			c.do("other.close()")
		}
	}))
}

func TestTheDefaultEngineIsGoButRestartsNoClusterThatWasMadeWithoutIt(t *testing.T) {
	l := newLab(t)
	const address = "dask_cluster.main"
	stock, unset := cluster(`engine = "python"`), cluster("engine = null")
	terraform := l.cli(stock)
	terraform.apply()
	terraform.write(unset)
	matches(t, "the plan", terraform.exits(2, "plan -detailed-exitcode"), `engine = "python" -> "go"`)

	// An imported cluster has the same state as one from a release with another default.
	check(os.Remove(filepath.Join(terraform.dir, "terraform.tfstate")))
	terraform.exits(0, "import "+address+" "+l.id())
	terraform.exits(0, "plan -detailed-exitcode")
	terraform.destroy()
	matches(t, "the plan", terraform.exits(2, "plan -detailed-exitcode"), `engine = "go"`)
}
