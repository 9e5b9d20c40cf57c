//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// through has the provider and the test reach the site by another host.
func (l *lab) through(host string) {
	l.backend.(*batchBackend).login = host
	l.cluster.Site = must(manage.Open(l.backend.URL()))
}

// headNodes names the node of each head process.
func (b *batchBackend) headNodes() (nodes []string) {
	for _, p := range b.processes(clusterName) {
		// A head that is between fork and exec of a command shows twice.
		if parent, err := p.Parent(); isHead(p.args) && err == nil && isSupervisor(must(parent.CmdlineSlice())) {
			name := must(exec.Command("nsenter", "--uts", "--target", fmt.Sprint(p.Pid), "hostname").Output())
			nodes = append(nodes, strings.TrimSpace(string(name)))
		}
	}
	return nodes
}

func TestSSHChecksHostKeysAndGoesThroughJumpHosts(t *testing.T) {
	l, b := batchLab(t, "slurm")
	b.login = "stranger"
	unknown := l.step(cluster("")).fails("Host key verification failed.*daskctl login stranger")
	l.through("behind-gate")
	config := filepath.Join(b.root, "ssh_config")
	check(os.WriteFile(config, []byte("Host login2\nProxyJump two-factor\nHost *\nInclude "+os.Getenv("LAB_SSH_CONFIG")+"\n"), 0o600))
	guarded := l.step().fails("Permission denied.*daskctl login login2")
	guarded.Config = b.preamble(fmt.Sprintf("ssh = { host = \"login2\", config_file = %q }", config)) + cluster("")
	l.run(unknown, guarded, l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() {
		l.client().expect("len(c.submit(os.urandom, 50_000_000).result())", "50000000")
		for _, log := range must(filepath.Glob("/var/log/lab/*.log")) {
			equal(t, "a failed password in "+log, strings.Contains(string(must(os.ReadFile(log))), "Failed password"), false)
		}
	}))
}

func TestSSHWithASecondFactorNeedsDaskctlLoginAndNeverPrompts(t *testing.T) {
	l, b := batchLab(t, "slurm")
	b.login = "two-factor"
	terraform := l.cli(cluster(""), pool("cpu", "replicas = 1"))
	asked, askpass := filepath.Join(b.root, "asked"), filepath.Join(b.root, "askpass")
	b.writeProgram(askpass, fmt.Sprintf("#!/bin/sh\necho >>%s\necho %s\n", asked, os.Getenv("LAB_SECOND_FACTOR")))
	terraform.env = []string{"HOME=" + b.root, "SSH_ASKPASS=" + askpass, "SSH_ASKPASS_REQUIRE=force"}
	daskctl := func(args ...string) {
		cmd := exec.Command(daskctlPath(), args...)
		cmd.Env = append(os.Environ(), terraform.env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("daskctl %v: %v\n%s", args, err, output)
		}
	}

	matches(t, "apply", terraform.exits(1, "apply -auto-approve"), "Permission denied.*daskctl login two-factor")
	daskctl("login", "two-factor")
	terraform.apply()
	id := b.URL() + "/clusters/" + clusterName
	daskctl("run", id, "--", python, "-c", "import distributed; assert distributed.Client().submit(abs, -1).result() == 1")
	terraform.destroy()
	daskctl("logout", id)
	equal(t, "prompts", string(must(os.ReadFile(asked))), "\n")
}

func TestBatchSeveralLoginNodesBehindOneNameGiveOneHead(t *testing.T) {
	l, b := batchLab(t, "slurm")
	config := filepath.Join(b.root, "ssh_config")
	landOn := func(node string) func() {
		return func() {
			// The lab's own config, as that of one name.
			text := strings.Replace(string(must(exec.Command("ssh", "-G", "-F", os.Getenv("LAB_SSH_CONFIG"), node).Output())), "host "+node, "", 1)
			check(os.WriteFile(config, []byte(text), 0o600))
		}
	}
	on := func(node string, blocks ...string) *step {
		s := l.step().after(landOn(node))
		s.Config = b.preamble(fmt.Sprintf("state_dir = %q, ssh = { host = \"login\", config_file = %q }", b.stateDir, config)) +
			strings.Join(blocks, "\n") + pool("cpu", "replicas = 1")
		return s
	}
	var replicas []string
	headOn := func(node string) func() {
		return func() {
			equal(t, "the heads", b.headNodes(), []string{node})
			equal(t, "the replicas", b.Replicas(clusterName), replicas)
		}
	}
	changed := cluster(`env = { A = "b" }`)
	l.run(
		on("login1", cluster("")).then(func() { replicas = b.Replicas(clusterName) }),
		on("login2", cluster("")).plansNothing().then(headOn("login1")),
		on("login2", changed).then(headOn("login2")),
		on("login1", changed).after(func() {
			landOn("login1")()
			b.KillHead(clusterName)
		}).plans("dask_cluster.main", "Update").then(headOn("login1")).then(landOn("login2")),
	)
}

func TestBatchAHeadInAJobHandsItsReplicasToItsSuccessor(t *testing.T) {
	l, b := batchLab(t)
	inJob := func(settings string) string { return cluster(onBatch("head_job = { " + settings + " }")) }
	l.run(
		l.step(inJob(`queue = "nope"`)).fails("launch_refused.*the head's job: there is no queue nope"),
		l.step(inJob(`walltime = "45s"`), pool("cpu", "replicas = 1")).then(func() {
			replicas, workers := b.Replicas(clusterName), l.workers()
			equal(t, "the head's node", b.headNodes(), []string{"lab"})
			l.awaitIncident("head_restarted")
			l.awaitSize("cpu", 1)
			if slices.Equal(l.workers(), workers) {
				t.Error("the workers are those of the head before")
			}
			equal(t, "the replicas", b.Replicas(clusterName), replicas)
			matches(t, "the logs", l.logs(), "queued the next head's job.*walltime is nearly over")
			l.client().expect("c.submit(abs, -1).result()", "1")
		}),
	)
}

func TestSlurmAHeadMakesWayOnlyForAJobThatRuns(t *testing.T) {
	l, b := batchLab(t, "slurm")
	inJob := func(settings, timeouts string) []string {
		return []string{cluster(timeouts + "\n" + onBatch("head_job = { "+settings+" }")), pool("cpu", "replicas = 1")}
	}
	const queues = `directives = ["--begin=now+1hour"]`
	var before, replicas []string
	unharmed := func() {
		equal(t, "the workers", l.workers(), before)
		l.eventually("only the replica's job is left", func() bool { return len(b.jobs()) == 1 })
	}
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { before, replicas = l.workers(), b.Replicas(clusterName) }),
		l.step(inJob(`directives = ["--constraint=nope"]`, "")...).fails("the head's job.*Invalid feature"),
		l.step(inJob(queues, `timeouts = { update = "5s" }`)...).after(unharmed).fails("any old head stays"),
		l.step(inJob("", "")...).after(unharmed).then(func() {
			equal(t, "the heads", b.headNodes(), []string{"lab"})
			equal(t, "the replicas", b.Replicas(clusterName), replicas)
		}),
	)
}

func TestSlurmAHeadWhoseJobQueuesKeepsItsPlace(t *testing.T) {
	l, b := batchLab(t, "slurm")
	terraform := l.cli(cluster(`timeouts = { create = "8s" }` + "\n" + onBatch(`head_job = { directives = ["--begin=now+1hour"] }`)))
	matches(t, "apply", terraform.exits(0, "apply -auto-approve"), "Warning.*head_pending.*waits: BeginTime")
	b.asUser("scontrol update StartTime=now JobId=" + b.jobs()[0])
	l.await("the head runs", func(s *spec.Status) bool { return s.Running })
	terraform.exits(0, "plan -detailed-exitcode")
	terraform.destroy()
}

// This has a provider's and a cluster's defaults, which other tests change.
func TestBatchTheExampleRuns(t *testing.T) {
	l, b := batchLab(t, "pbs", "slurm")
	l.runExample("TF_VAR_login_node=login1", "TF_VAR_python="+python)
	equal(t, "what is left in the default state_dir", b.asUser("ls -A .local/state/dask-"+backendName), "")
}

func TestBatchAMissingStateDirIsAnOutageAndAMissingClusterIsNot(t *testing.T) {
	l, b := batchLab(t, "slurm")
	config := []string{cluster(""), pool("cpu", "replicas = 1")}
	var before []string
	l.run(
		l.step(config...).then(func() { before = l.workers() }),
		l.step(config...).after(func() {
			check(os.Rename(b.stateDir, b.stateDir+" unmounted"))
			time.Sleep(3 * time.Second)
		}).fails("cannot be read, which is taken for an outage"),
		l.step(config...).after(func() { check(os.Rename(b.stateDir+" unmounted", b.stateDir)) }).plansNothing().
			then(func() { equal(t, "the workers", l.workers(), before) }),
		l.step(config...).after(func() {
			check(os.Rename(filepath.Join(b.stateDir, clusterName), filepath.Join(b.root, "deleted")))
			l.eventually("its head and jobs end", func() bool { return len(b.Leftovers()) == 0 })
		}).plans("dask_cluster.main", "Create"),
	)
}

func TestBatchTerraformRunsOnTheLoginNodeItself(t *testing.T) {
	l, b := batchLab(t)
	terraform := l.cli(cluster(""), pool("cpu", "replicas = 1"), `output "id" { value = dask_cluster.main.id }`)
	main := strings.Replace(string(must(os.ReadFile(filepath.Join(terraform.dir, "main.tf")))), `, ssh = { host = "login1" }`, "", 1)
	check(os.WriteFile(filepath.Join(b.shared, "main.tf"), []byte(main), 0o644))
	check(exec.Command("cp", "-L", os.Getenv("TF_ACC_TERRAFORM_PATH"), filepath.Join(b.shared, "terraform")).Run())
	run := func(script string) string {
		return b.asUser(fmt.Sprintf("cd %s; export CHECKPOINT_DISABLE=1 LAB_SECRET=hunter2 TF_CLI_CONFIG_FILE=%s; %s",
			b.shared, os.Getenv("TF_CLI_CONFIG_FILE"), script))
	}
	run("./terraform init && ./terraform apply -auto-approve")
	matches(t, "the id", run("./terraform output -raw id"), "^"+backendName+":///")
	equal(t, "the head, once that connection has closed", l.status().Problems, []spec.Problem(nil))
	// With no tunnel, the Client reaches the workers themselves.
	program := `import distributed, os
c = distributed.Client()
print(c.gather(c.submit(abs, -7), direct=True), c.run_on_scheduler(lambda: os.getenv("LAB_SECRET")))`
	matches(t, "the Client", run(fmt.Sprintf(`%s run "$(./terraform output -raw id)" -- %s -c '%s'`, daskctlPath(), python, program)), "7 None")
	run("./terraform destroy -auto-approve")
	equal(t, "what destroy left", b.Leftovers(), nil)
}
