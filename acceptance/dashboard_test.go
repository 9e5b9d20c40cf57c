//go:build unix

package acceptance

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// dashboard returns a link that serves until the test ends.
func (l *lab) dashboard(args ...string) string {
	return l.background(append([]string{"dashboard", l.id()}, args...)...)
}

// background runs daskctl until the test ends, and returns its first line.
func (l *lab) background(args ...string) string {
	cmd := exec.Command(daskctlPath(), args...)
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	l.t.Cleanup(func() {
		check(cmd.Process.Signal(syscall.SIGINT))
		equal(l.t, "the end of daskctl "+args[0], cmd.Wait(), nil)
	})
	return strings.TrimSpace(must(output.ReadString('\n')))
}

// fetch returns the status code and the body. A token goes as Prometheus sends one.
func fetch(link, token string) (int, string) {
	request := must(http.NewRequest(http.MethodGet, link, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (l *lab) awaitPage(link, pattern string) {
	l.t.Helper()
	l.eventually(link+" shows "+pattern, func() bool {
		_, text := fetch(link, "")
		return loosely(pattern).MatchString(text)
	})
}

func TestTheDashboardAndMetricsAreServedBehindAToken(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1"), pool("idle", "")).then(func() {
		tokenFile := filepath.Join(t.TempDir(), "token")
		link := l.dashboard("--token-file", tokenFile)
		server, token := "http://"+must(url.Parse(link)).Host, strings.TrimSpace(string(must(os.ReadFile(tokenFile))))
		equal(t, "the token file's mode", must(os.Stat(tokenFile)).Mode(), 0o600)
		for _, path := range []string{"/", "/view", "/metrics", "/logs", "/dask/status", "/" + token[1:] + "/", "/" + token + "x/view"} {
			code, _ := fetch(server+path, token[1:])
			equal(t, path+" without the token", code, http.StatusForbidden)
		}

		check(os.Chmod(tokenFile, 0o644))
		l.expectDaskctl(1, "every user can read", "dashboard", l.id(), "--token-file", tokenFile)

		c := l.startClient(exec.Command(daskctlPath(), "run", "--dashboard", l.id(), "--", python, "testdata/client.py"))
		c.do(`given = c.scatter([b"a", b"b"]); kept = c.map(abs, range(20)); wait(kept); failed = c.submit(int, "x"); wait(failed)`)
		l.awaitPage(c.text("c.dashboard_link"), "<title>Dask</title>")
		l.awaitPage(link+"view", `"name":"abs","total":20,"done":20,"held":20,.*invalid literal for int`)
		l.awaitPage(link+"logs", "head: started")
		l.awaitPage(link+"logs?replica="+l.backend.Replicas(clusterName)[0], "Registered to")
		code, _ := fetch(link+"logs?replica=../head", "")
		equal(t, "the log of what is no replica", code, http.StatusBadGateway)

		// A worker's memory is known only from its next heartbeat.
		l.awaitPage(link+"metrics", `type="managed",worker="cpu-\S+"} [1-9]\d+`)
		_, metrics := fetch(server+"/metrics", token)
		for _, line := range []string{
			`dask_scheduler_clients 1`, `dask_scheduler_tasks{state="memory"} 22`, `dask_scheduler_tasks{state="erred"} 1`,
			`dask_scheduler_prefix_state_totals_total{state="memory",task_prefix_name="abs"} 20`, `dask_scheduler_workers{state="idle"} 1`,
			`dask_pool_replicas{pool="cpu",state="ready"} 1`, `dask_pool_desired_replicas{pool="idle"} 0`,
			`dask_pool_replica_hours_total{pool="cpu"} 0\.0+[1-9]\d*`, `dask_pool_replica_hours_total{pool="idle"} 0`,
			`dask_problems{code="pool_size_zero",pool="idle",severity="warning"} 1`,
			`dask_worker_memory_bytes{pool="cpu",type="managed",worker="cpu-\S+"} [1-9]\d+`,
		} {
			matches(t, "the metrics", metrics, "\n"+line+"\n")
		}
		for _, fault := range must(promlint.New(strings.NewReader(metrics)).Lint()) {
			equal(t, fault.Text, fault.Metric, "dask_pool_replica_hours_total") // hours are what people are billed for
		}
		for path, want := range map[string]int{api.MetricsPath: http.StatusOK, api.DashboardPath + "view": http.StatusForbidden} {
			equal(t, path+" for a viewer", l.askHead(l.viewerBundle(), http.MethodGet, path, ""), want)
		}
	}))
}

// markup would run, or at least make an element, if a page took it for HTML.
const markup = `<img src=x onerror=alert(1)>`

func TestInChromiumTheDashboardShowsWorkFailuresAndProblems(t *testing.T) {
	if backendName != "local" {
		t.Skip("the page is the same on each backend")
	}
	l := newLab(t)
	head := cluster(fmt.Sprintf("env = { PYTHONPATH = %q }\nconfig = { \"distributed.scheduler.allowed-failures\" = 0 }", os.Getenv("LAB_DASHBOARD")))
	config := []string{head, pool("cpu", ""), autoscaler("cpu", 1, 1, "")}
	var c *client
	shows := func(selector, pattern string) {
		t.Helper()
		c.do(fmt.Sprintf("expect(page.locator(%q)).to_contain_text(re.compile(%q, re.S))", selector, pattern))
	}
	l.run(
		l.step(config...).then(func() {
			c = l.client()
			c.do(fmt.Sprintf("import re\nfrom browser import *\npage = open_page(%q)\nmarkup = %q", l.dashboard(), markup))
			c.expect("c.dashboard_link", `"run daskctl dashboard for a link"`)
			shows("#totals", "Workers1Threads1")
			shows("#progress", "No work yet")
			shows("#pools", "cpu.*autoscaled.*replica-hours.*1 wanted1 ready")
			shows("#decisions", "cpu.*start.*wants 1")
			shows("#workers", "cpu-.*running.*%.*MiB of 954 MiB")

			c.do(`naps = c.map(time.sleep, [0.05] * 20, pure=False); wait(naps)`)
			shows("#progress", `sleep \d+[.\d]* ms each20 / 20`)
			shows("#stream-note", "20 tasks in")
			c.expect(`painted(page, "#stream") > 0.1`, "true")
			c.do(`box = page.locator("#stream .u-over").bounding_box(); x, y = box["x"] + box["width"] / 2, box["y"] + 9`)
			// There may be a gap between two tasks.
			c.do("while not page.is_visible('#tip'):\n    x -= 2\n    page.mouse.move(x, y)")
			shows("#tip", `sleep\n.* ms on cpu-`)
			c.do(`page.mouse.down(); page.mouse.move(x + box["width"] / 5, y, steps=3); page.mouse.up()`)
			shows("#stream-note", `^1?\d tasks? in`)

			c.do("def fussy():\n    print(markup, flush=True)\n    raise ValueError(markup)\nbad = c.submit(fussy, key='a' + markup); wait(bad)")
			shows("#progress", "a"+`<img.*1 failed`)
			c.do(`page.locator("#failures summary").click()`)
			shows("#failures pre", `in fussy.*ValueError.*<img src=x`)
			c.do(`for i in range(6): wait(c.submit(int, "x", key=f"a{markup}-{i}")); time.sleep(0.2)`)
			shows("#failures", `-5' on .*in fussy`) // one that is open stays
			c.do(`page.locator("#workers button").click(); page.fill("#log-filter", "IMG")`)
			shows("#log", `^\S+ <img src=x`)

			c.do(`fatal = c.submit(os._exit, 3); wait(fatal); stuck = c.submit(abs, 1, resources={markup: 1})`)
			shows("#failures", "KilledWorker")
			shows("#incidents", "worker_died")
			shows("#problems", "no_pool_for_work.*<img src=x")
			c.expect(`page.locator("main img, #problems img").count()`, "0")

			c.expect(`page.locator("#dask").is_visible()`, fmt.Sprint(engineName == spec.EnginePython))
			if engineName == spec.EnginePython {
				c.do("with page.expect_popup() as popup:\n    page.click('#dask')\nstock = popup.value")
				// Bokeh gets its plots through a WebSocket.
				c.do(`stock.wait_for_function("window.Bokeh?.documents[0]?.roots().length > 3")`)
				c.expect(`[stock.request.get(stock.url.removesuffix("status") + path).status for path in ["statics/css/base.css", "info/main/workers.html"]]`, "[200, 200]")
				c.do(`stock.goto(stock.url.removesuffix("status") + "individual-exceptions"); expect(stock.get_by_text(markup).first).to_be_visible()`)
				c.do(`expect(stock.locator("code", has_text="ValueError").filter(has_text=markup)).to_have_count(1); stock.close()`)
			}
			l.backend.KillHead(clusterName)
			shows("#outage", "does not answer: head_dead")
			l.awaitPage(l.dashboard()+"logs", "head: started")
		}).expectingDrift(),
		l.step(config...).then(func() {
			c.do(`expect(page.locator("#outage")).to_be_hidden()`)
			shows("#progress", "No work yet")
			c.expect("mishaps", "[]")
		}),
	)
}
