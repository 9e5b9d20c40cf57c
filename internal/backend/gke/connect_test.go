package gke_test

import (
	"bufio"
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/code"
	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke/gketest"
)

const dns, public, private = gketest.DNS, gketest.Public, gketest.Private

type endpoints = []gketest.Endpoint

func TestConnectChoosesAnEndpointAndTrustsIt(t *testing.T) {
	for name, c := range map[string]struct {
		on              endpoints
		asked, variable string
		want            gketest.Endpoint
		hint            string
	}{
		"DNS first":             {on: endpoints{dns, public}, want: dns, hint: "container.clusters.connect"},
		"then public":           {on: endpoints{public}, want: public, hint: "authorized networks"},
		"then private":          {on: endpoints{private}, want: private, hint: "route into its VPC"},
		"DNS alone":             {on: endpoints{dns}, asked: "dns", want: dns},
		"asked for":             {on: endpoints{dns, public}, asked: "private", want: private},
		"variable":              {on: endpoints{dns, public}, variable: "public", want: public},
		"setting over variable": {on: endpoints{dns, public}, asked: "private", variable: "public", want: private},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.SetEndpoints(c.on...)
			t.Setenv("DASK_GKE_ENDPOINT", c.variable)
			connection := w.connect(gke.Config{Endpoint: c.asked})
			equal(t, "status", w.status(connection.Config), http.StatusOK)
			equal(t, "requests", w.Requests(c.want), 1)
			contains(t, connection.UnreachableHint, c.hint)
		})
	}
}

func TestConnectRefusesAnEndpointThatIsOff(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		on          endpoints
		asked, want string
	}{
		{endpoints{public}, "dns", `is off; allow external traffic to it, or set endpoint to "public" or "private"`},
		{endpoints{private}, "public", "the public endpoint of the GKE cluster \"test-cluster\" is off"},
		{endpoints{dns}, "private", `enable IP access, or set endpoint to "dns"`},
		{nil, "", "no endpoint that admits users"},
		{endpoints{dns}, "DNS", `"DNS" is no GKE endpoint`},
	} {
		w.SetEndpoints(c.on...)
		_, err := w.hostWith(gke.Config{Endpoint: c.asked}).Connect(t.Context())
		wantError(t, err, c.want)
	}
}

//nolint:staticcheck // The deprecated fields are the subject.
func TestConnectReadsTheOlderFields(t *testing.T) {
	w := newWorld(t)
	w.EditCluster(func(c *containerpb.Cluster) {
		ip := c.ControlPlaneEndpointsConfig.IpEndpointsConfig
		c.PrivateClusterConfig = &containerpb.PrivateClusterConfig{PrivateEndpoint: ip.PrivateEndpoint, EnablePrivateNodes: true}
		c.ControlPlaneEndpointsConfig = nil
	})
	connection := w.connect(gke.Config{})
	w.status(connection.Config)
	equal(t, "public requests", w.Requests(public), 1)
	contains(t, connection.PullHint, "Cloud NAT")

	w.EditCluster(func(c *containerpb.Cluster) { c.PrivateClusterConfig.EnablePrivateEndpoint = true })
	w.status(w.connect(gke.Config{}).Config)
	equal(t, "private requests", w.Requests(private), 1)
}

func TestTheDNSNameIsNeverTakenForAnIPEndpoint(t *testing.T) {
	w := newWorld(t)
	w.SetEndpoints(dns)
	w.EditCluster(func(c *containerpb.Cluster) { c.ControlPlaneEndpointsConfig.IpEndpointsConfig = nil })
	_, err := w.hostWith(gke.Config{Endpoint: "public"}).Connect(t.Context())
	wantError(t, err, "is off")
}

func TestOnlyIPEndpointsNeedTheClustersCA(t *testing.T) {
	w := newWorld(t)
	w.EditCluster(func(c *containerpb.Cluster) { c.MasterAuth = nil })
	equal(t, "status", w.status(w.connect(gke.Config{}).Config), http.StatusOK)
	_, err := w.hostWith(gke.Config{Endpoint: "public"}).Connect(t.Context())
	wantError(t, err, "container.clusters.getCredentials")
}

func TestConnectReportsAutopilotAndPrivateNodes(t *testing.T) {
	w := newWorld(t)
	if c := w.connect(gke.Config{}); c.Autopilot || c.PullHint != "" {
		t.Errorf("a Standard cluster with public nodes gave %+v", c)
	}
	w.SetAutopilot(true)
	w.SetPrivateNodes(true)
	connection := w.connect(gke.Config{})
	equal(t, "Autopilot", connection.Autopilot, true)
	contains(t, connection.PullHint, "Cloud NAT", "Private Google Access")

	w.SetPrivateNodes(false)
	w.AddNodePool(&containerpb.NodePool{Name: "inner", NetworkConfig: &containerpb.NodeNetworkConfig{EnablePrivateNodes: new(true)}})
	contains(t, w.connect(gke.Config{}).PullHint, "Cloud NAT")
}

func TestConnectKeepsOnlyASuccess(t *testing.T) {
	w := newWorld(t)
	host := w.host()
	equal(t, "calls and tokens of New", w.Calls()+w.TokensIssued(), 0)

	w.RefuseNext("GetCluster", code.Code_PERMISSION_DENIED, `Required "container.clusters.get" permission(s).`)
	_, err := host.Connect(t.Context())
	wantError(t, err, "clusters/test-cluster", `"container.clusters.get" permission(s). (HTTP 403)`)

	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := host.Connect(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	host.AgeReading()
	first, _ := host.Connect(t.Context())
	first.Config.Host = "changed by one caller"
	second, _ := host.Connect(t.Context())
	equal(t, "status", w.status(second.Config), http.StatusOK)
	equal(t, "calls", w.Calls(), 2)
}

func TestAMissingClusterIsAnErrorEverywhere(t *testing.T) {
	w := newWorld(t)
	w.DeleteCluster()
	_, connectErr := w.host().Connect(t.Context())
	_, driftErr := w.drift(w.host(), cpuPool())
	for _, err := range []error{connectErr, driftErr, w.ensure(cpuPool()), w.host().Remove(t.Context(), "dask-", "")} {
		wantError(t, err, `GKE has no cluster "test-cluster" in location "europe-west1" of project "test-project"`)
	}
	equal(t, "calls", w.Calls(), 4)

	_, err := gke.New(gke.Config{Cluster: "alone"}).Connect(t.Context())
	wantError(t, err, "set project, location and cluster")
}

func TestUpgradesAndWatchesGetFreshTokensAfterConnectsContextEnds(t *testing.T) {
	kubernetes := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "authorization behind the endpoint", r.Header.Get("Authorization"), "Bearer lab")
		if r.URL.Path == "/watch" {
			_, _ = io.WriteString(w, "event\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	}))
	kubernetes.EnableHTTP2 = true
	kubernetes.StartTLS()
	t.Cleanup(kubernetes.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kubernetes.Certificate().Raw})
	w := newWorldBefore(t, &rest.Config{Host: kubernetes.URL, BearerToken: "lab", TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	w.SetTokenLifetime(10 * time.Second)

	ctx, cancel := context.WithCancel(t.Context())
	connection, err := w.host().Connect(ctx)
	succeed(t, err)
	cancel()

	w.ExpireTokens()
	watch := w.send(connection.Config, "/watch", http.Header{})
	defer watch.Body.Close()
	line, _ := bufio.NewReader(watch.Body).ReadString('\n')
	equal(t, "first event", line, "event\n")

	connection.Config.NextProtos = []string{"http/1.1"}
	for _, protocol := range []string{"SPDY/3.1", "websocket"} {
		w.ExpireTokens()
		response := w.send(connection.Config, "/portforward", http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}})
		stream, upgraded := response.Body.(io.ReadWriter)
		if !upgraded {
			t.Fatalf("%s: got %s", protocol, response.Status)
		}
		_, _ = io.WriteString(stream, "echo\n")
		line, _ := bufio.NewReader(stream).ReadString('\n')
		equal(t, protocol, line, "echo\n")
		response.Body.Close()
	}
}
