package gke_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke/gketest"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	os.Exit(m.Run())
}

// world is the only way in which tests get a Host, so that none can find real credentials.
type world struct {
	*gketest.Server
	t *testing.T
}

func newWorld(t *testing.T) world { return newWorldBefore(t, nil) }

func newWorldBefore(t *testing.T, kubernetes *rest.Config) world {
	server := gketest.New(t, kubernetes)
	server.Setenv(t)
	server.SetOperationTime(3 * time.Millisecond)
	return world{server, t}
}

func (w world) host() *gke.Host { return w.hostWith(gke.Config{}) }

func (w world) hostWith(config gke.Config) *gke.Host {
	config.Project, config.Location, config.Cluster = gketest.Project, gketest.Location, gketest.Cluster
	return gke.NewImpatient(config)
}

func (w world) connect(config gke.Config) *cloud.Connection {
	w.t.Helper()
	connection, err := w.hostWith(config).Connect(w.t.Context())
	succeed(w.t, err)
	return connection
}

func (w world) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), d)
	w.t.Cleanup(cancel)
	return ctx
}

func (w world) send(config *rest.Config, path string, header http.Header) *http.Response {
	w.t.Helper()
	transport, err := rest.TransportFor(config)
	succeed(w.t, err)
	request, err := http.NewRequestWithContext(w.within(10*time.Second), http.MethodGet, config.Host+path, nil)
	succeed(w.t, err)
	request.Header = header
	response, err := transport.RoundTrip(request)
	succeed(w.t, err)
	return response
}

func (w world) status(config *rest.Config) int {
	w.t.Helper()
	response := w.send(config, "/version", http.Header{})
	defer response.Body.Close()
	return response.StatusCode
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	contains(t, err.Error(), parts...)
}
