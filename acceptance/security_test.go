//go:build unix

package acceptance

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func holdsKey(text string) bool { return strings.Contains(text, "PRIVATE KEY") }

// answers reports whether a listener sends anything but a refusal to a peer
// with the given TLS settings, or with nil, to plain HTTP.
func answers(address string, config *tls.Config) bool {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(patience)))
	if config != nil {
		conn = tls.Client(conn, config)
	}
	// A Dask listener greets first; an HTTP one answers this.
	if _, err := io.WriteString(conn, "GET "+api.StatusPath+" HTTP/1.0\r\n\r\n"); err != nil {
		return false
	}
	reply := make([]byte, 12)
	_, err := io.ReadFull(conn, reply)
	return err == nil && string(reply) != "HTTP/1.0 400"
}

func presenting(bundle *pki.Bundle) *tls.Config {
	// The peer's side is what is under test.
	config := &tls.Config{InsecureSkipVerify: true}
	if bundle != nil {
		pair := must(tls.X509KeyPair([]byte(bundle.Certificate), []byte(bundle.Key)))
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config
}

func (l *lab) clientBundle() *pki.Bundle { return &must(l.cluster.Access(l.t.Context())).Bundle }

func (l *lab) viewerBundle() *pki.Bundle {
	return must(backend.LoadSecret[pki.Bundle](l.t.Context(), l.cluster.Site.Store(clusterName), backend.ViewerSecret))
}

// askHead returns the status code of the control API's answer.
func (l *lab) askHead(as *pki.Bundle, method, path, body string) int {
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: presenting(as), DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return l.cluster.Site.DialHead(ctx, clusterName)
		},
	}}
	response, err := client.Do(must(http.NewRequest(method, "https://head"+path, strings.NewReader(body))))
	check(err)
	check(response.Body.Close())
	return response.StatusCode
}

func TestEveryListenerNeedsACertificateFromTheClustersOwnCA(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1\ncores = 2")).then(func() {
		stranger := must(must(pki.NewAuthority(clusterName, 1, time.Now())).Issue(pki.Client, "client", time.Now(), time.Hour))
		listeners, admitViewer := l.backend.Listeners(clusterName), 0
		equal(t, "listeners: the API, the scheduler, two workers, two nannies, and any dashboard of Dask's",
			len(listeners), map[string]int{spec.EngineGo: 6, spec.EnginePython: 7}[engineName])
		for _, address := range listeners {
			equal(t, address+" answers in the clear", answers(address, nil), false)
			equal(t, address+" answers with no certificate", answers(address, presenting(nil)), false)
			equal(t, address+" answers another cluster's client", answers(address, presenting(&stranger)), false)
			equal(t, address+" answers its own client", answers(address, presenting(l.clientBundle())), true)
			if answers(address, presenting(l.viewerBundle())) {
				admitViewer++
			}
		}
		equal(t, "listeners that admit a viewer, which only the control API may", admitViewer, 1)
	}))
}

func TestAClientCannotWriteThroughTheControlAPI(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster("")).then(func() {
		for path, want := range map[string]int{api.ReportPath: http.StatusForbidden, api.StatusPath: http.StatusMethodNotAllowed} {
			equal(t, "POST "+path, l.askHead(l.clientBundle(), http.MethodPost, path, `{"evicted": true}`), want)
		}
	}))
}

func TestNoKeyOrAmbientSecretGetsOut(t *testing.T) {
	l := newLab(t)
	ephemeral := `ephemeral "dask_credentials" "main" { cluster_id = dask_cluster.main.id }
resource "terraform_data" "uses_it" {
  lifecycle {
    precondition {
      condition     = strcontains(ephemeral.dask_credentials.main.config, "PRIVATE")
      error_message = "It has no key."
    }
  }
}`
	l.run(l.step(cluster(""), pool("cpu", ""), autoscaler("cpu", 1, 1, ""), ephemeral).verify(func(state *terraform.State) error {
		status, _ := l.daskctl("status", "--json", l.id())
		for what, text := range map[string]string{
			"the state": state.String(), "the logs": l.logs(), "the status": status,
			"the command lines": fmt.Sprint(l.backend.CommandLines(clusterName)),
			"the environments":  l.client().text("read = lambda: str(os.environ)\nc.run_on_scheduler(read) + str(c.run(read))"),
		} {
			matches(t, what, text, clusterName)
			if holdsKey(text) || strings.Contains(text, os.Getenv("LAB_SECRET")) {
				t.Errorf("%s hold a secret:\n%s", what, text)
			}
		}
		return nil
	}))
}

func TestTheCredentialsConfigIsAllThatABareClientNeeds(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(""), pool("cpu", "replicas = 1"), allDataSources("cpu")).verify(func(state *terraform.State) error {
		credentials := state.RootModule().Resources["data.dask_credentials.main"].Primary.Attributes
		file := filepath.Join(t.TempDir(), "cluster.yaml")
		check(os.WriteFile(file, []byte(credentials["config"]), 0o600))
		l.clientWith("DASK_CONFIG="+file).expect("[c.scheduler.address, c.submit(abs, -1).result()]", fmt.Sprintf("[%q, 1]", credentials["address"]))
		equal(t, "hours left", time.Until(must(time.Parse(time.RFC3339, credentials["expires_at"]))).Round(time.Hour), 24*time.Hour)
		return nil
	}))
}

func TestCertificatesAreRenewedUnderARunningClusterAndClient(t *testing.T) {
	l := newLab(t)
	l.run(l.step(cluster(`certificate_lifetime = "20s"`), pool("cpu", "replicas = 2")).then(func() {
		c, workers := l.client(), l.workers()
		first := l.clientBundle()
		c.scatterEverywhere()
		// By now each certificate that existed at the start has run out.
		time.Sleep(22 * time.Second)

		for _, address := range l.backend.Listeners(clusterName) {
			equal(t, address+" answers an expired client", answers(address, presenting(first)), false)
		}
		// Each of these opens new connections: client to scheduler and worker, worker to worker, scheduler to nanny.
		c.expect("a, b = kept.values()\nlen(c.gather(c.submit(lambda *both: both, a, b), direct=has_route))", "2")
		c.expect("c.submit(lambda: distributed.get_client().submit(abs, -2).key[:3]).result()", `"abs"`)
		equal(t, "the workers", l.workers(), workers)
		c.expect("c.restart(); len(c.nthreads())", "2")
		equal(t, "incidents", l.status().Incidents, nil)
	}))
}

func TestChangingCAVersionRevokesEverything(t *testing.T) {
	l := newLab(t)
	var old *pki.Bundle
	l.run(
		l.step(cluster(""), pool("cpu", "replicas = 1")).then(func() { old = l.clientBundle() }),
		l.step(cluster("ca_version = 2"), pool("cpu", "replicas = 1")).planWarns("will restart").then(func() {
			listeners := l.backend.Listeners(clusterName)
			equal(t, "listeners", len(listeners), 4)
			for _, address := range listeners {
				equal(t, address+" answers the old certificate", answers(address, presenting(old)), false)
			}
			l.client().expect("c.submit(abs, -1).result()", "1")
		}),
	)
}
