//go:build unix

package acceptance

import "testing"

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
