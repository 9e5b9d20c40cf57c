//go:build unix

package acceptance

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
)

func TestBatchBadSettingsAreRefusedAtPlan(t *testing.T) {
	l, _ := batchLab(t, "slurm")
	var steps []*step
	for settings, message := range map[string]string{
		`directives = ["--qos=a\nrm -rf ~"]`: "Invalid batch.directives.*holds a newline",
		`directives = ["--job-name=mine"]`:   "--job-name cannot be set",
		`skip_directives = ["--memory"]`:     "is in none of the job's directives.*--mem=954M",
		`parallel_environment = "smp"`:       "does not apply to Slurm",
	} {
		s := l.step(cluster(""), pool("cpu", "batch = { "+settings+" }")).fails(message)
		s.PlanOnly = true
		steps = append(steps, s)
	}
	l.run(steps...)
}

func TestBatchHeadAndPoolTakeSeparateInterfaces(t *testing.T) {
	l, b := batchLab(t)
	head := cluster(onBatch(`interface = "ib0"` + "\n" + `port_range = "21000-21999"`))
	on := func(name string) string {
		return pool("cpu", fmt.Sprintf("replicas = 1\nbatch = { interface = %q, port_range = \"22000:22999\" }", name))
	}
	l.run(
		l.step(cluster(onBatch(`interface = "ib7"`))).fails(`interface_missing.*login1 has no address on interface "ib7".*eth0 \(10.*ib0 \(10`),
		l.step(head, on("ib0")).fails(`interface_missing in pool "cpu".*lab has no address on interface "ib0".*lab0 \(10.200.0.1\)`),
		l.step(head, on("lab0")).quietly().then(func() {
			l.client().expect("c.submit(abs, -1).result()", "1")
			byThousand := map[string]int{}
			for _, address := range b.Listeners(clusterName) {
				parsed := netip.MustParseAddrPort(address)
				byThousand[fmt.Sprint(parsed.Addr(), " ", parsed.Port()/1000)]++
			}
			infiniband := b.asUser("ip -o -4 address show ib0 | grep -oP 'inet \\K[0-9.]+'")
			equal(t, "the listeners", byThousand, map[string]int{infiniband + " 21": 2, "10.200.0.1 22": 2})
		}),
	)
}

func TestBatchProloguesRunAndAllElseStaysText(t *testing.T) {
	l, b := batchLab(t)
	scratch := filepath.Join(b.shared, "a b; $(touch x) `id` 'q'")
	account := onSystem("a $b; #c", "a $b; #c", "a$b;c")
	settings := fmt.Sprintf(`replicas = 1
gpus = 1
batch = { account = %q, scratch_directory = %q, prologue = ["export ORDER=$ORDER,pool\r\ncd /\r\n"] }`, account, scratch)
	// The interpreter is one that only the prologue puts on the PATH.
	head := cluster("python = \"python3\"\n" + onBatch(fmt.Sprintf(`prologue = ["export PATH=%s:$PATH ORDER=cluster", "set -- x"]`, filepath.Dir(python))))
	l.run(
		l.step(head, pool("gpu", settings)).quietly().then(func() {
			c := l.client()
			c.expect(`[c.run_on_scheduler(lambda: os.environ["ORDER"]), c.submit(lambda: os.environ["ORDER"]).result()]`, `["cluster", "cluster,pool"]`)
			c.expect(`c.submit(lambda: os.environ["CUDA_VISIBLE_DEVICES"] in ("0", "1"), resources={"GPU": 1}).result()`, "true")
			c.expect(fmt.Sprintf(`c.submit(lambda: get_worker().local_directory.startswith(%q)).result()`, scratch+"/"), "true")
			job := b.asUser(onSystem("squeue -h -o %a -j ", "qstat -f -w ", "qstat -j ") + b.jobs()[0])
			matches(t, "the job", job, `a\s?\$b;\s?#?c`)

			for _, root := range []string{b.stateDir, scratch} {
				keys := 0
				check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
					if info := must(entry.Info()); info.Mode().IsRegular() && entry.Name() != "daskd" && holdsKey(string(must(os.ReadFile(path)))) {
						keys++
						equal(t, "the mode of "+path, info.Mode().Perm(), 0o600)
					}
					return err
				}))
				equal(t, "files with keys in "+root, keys, map[string]int{b.stateDir: 3 + pythonSchedulers(), scratch: 1}[root])
			}
			equal(t, "the folder's mode", must(os.Stat(filepath.Join(b.stateDir, clusterName))).Mode().Perm(), 0o700)
		}),
		l.step().then(func() { equal(t, "what is left in the scratch folder", len(must(os.ReadDir(scratch))), 0) }),
	)
}
