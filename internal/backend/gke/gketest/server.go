// Package gketest stands in for GKE in tests: its API, Google's token service
// and a cluster's three endpoints, all on loopback.
package gketest

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"k8s.io/client-go/rest"
)

// The names of the one cluster.
const (
	Project  = "test-project"
	Location = "europe-west1"
	Cluster  = "test-cluster"
)

// Server is one running Standard cluster. At first all its endpoints are on, its
// nodes are public, and its only node pool is "default-pool". It is safe for concurrent use.
type Server struct {
	ctx       context.Context
	running   sync.WaitGroup
	url       string
	dir       string
	addresses map[Endpoint]string

	mu               sync.Mutex
	cluster          *containerpb.Cluster // nil once deleted
	operations       map[string]*containerpb.Operation
	operationTime    time.Duration
	runningOperation string
	busy             bool
	nextFailure      string
	faults           map[string][]fault
	calls            map[string]int
	onCreated        func(*containerpb.NodePool)
	onDeleted        func(*containerpb.NodePool)
	tokenLifetime    time.Duration
	tokens           map[string]grant
	lastAccount      string
	on               map[Endpoint]bool
	unreachable      map[Endpoint]bool
	requests         map[Endpoint]int
}

// New starts a server that ends with the test. Its endpoints pass requests on to
// kubernetes, with that config's rights; if it is nil they answer every request with "ok".
func New(t testing.TB, kubernetes *rest.Config) *Server {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		ctx:           ctx,
		dir:           t.TempDir(),
		addresses:     map[Endpoint]string{},
		operations:    map[string]*containerpb.Operation{},
		operationTime: 100 * time.Millisecond,
		faults:        map[string][]fault{},
		calls:         map[string]int{},
		tokenLifetime: time.Hour,
		tokens:        map[string]grant{},
		unreachable:   map[Endpoint]bool{},
		requests:      map[Endpoint]int{},
	}
	t.Cleanup(func() {
		cancel()
		s.running.Wait()
	})

	behind, err := newProxy(kubernetes)
	check(t, err)
	clusterCA := newAuthority("cluster")
	for endpoint, ca := range map[Endpoint]*authority{DNS: publicCA(), Public: clusterCA, Private: clusterCA} {
		s.addresses[endpoint] = s.serve(t, s.front(endpoint, behind), ca.serverConfig())
	}
	s.cluster = newCluster(base64.StdEncoding.EncodeToString(clusterCA.pem()))
	s.SetEndpoints(DNS, Public, Private)

	mux := http.NewServeMux()
	s.routeAPI(mux)
	s.routeTokens(mux)
	mux.HandleFunc("/computeMetadata/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("something asked a metadata server for %s", r.URL.Path)
		http.NotFound(w, r)
	})
	s.url = "http://" + s.serve(t, mux, nil)
	check(t, os.WriteFile(s.KeyFile(), []byte(s.Key()), 0o600))
	check(t, os.WriteFile(s.rootsFile(), publicCA().pem(), 0o600))
	return s
}

func (s *Server) serve(t testing.TB, handler http.Handler, config *tls.Config) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := &http.Server{
		Handler:   handler,
		TLSConfig: config,
		ErrorLog:  log.New(io.Discard, "", 0),
		// Close leaves upgraded connections open, but their context ends them.
		BaseContext: func(net.Listener) context.Context { return s.ctx },
	}
	context.AfterFunc(s.ctx, func() { server.Close() })
	s.running.Go(func() {
		if config == nil {
			_ = server.Serve(listener)
		} else {
			_ = server.ServeTLS(listener, "", "")
		}
	})
	return listener.Addr().String()
}

// Env lists, as NAME=VALUE, all that a process needs to use the server. The empty
// ones and GCE_METADATA_HOST keep it from the real credentials of whoever runs the test.
func (s *Server) Env() []string {
	return []string{
		"GOOGLE_APPLICATION_CREDENTIALS=" + s.KeyFile(),
		"GOOGLE_CONTAINER_CUSTOM_ENDPOINT=" + s.url + "/v1/",
		"GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT=" + s.url + "/v1/",
		"SSL_CERT_FILE=" + s.rootsFile(),
		"GCE_METADATA_HOST=" + strings.TrimPrefix(s.url, "http://"),
		"GOOGLE_CREDENTIALS=",
		"GOOGLE_CLOUD_KEYFILE_JSON=",
		"GCLOUD_KEYFILE_JSON=",
		"GOOGLE_OAUTH_ACCESS_TOKEN=",
		"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=",
		"DASK_GKE_ENDPOINT=",
	}
}

// Setenv points this process and its children at the server until the test ends.
// See TrustDNSEndpoint if the process may have used TLS before.
func (s *Server) Setenv(t testing.TB) {
	t.Helper()
	check(t, TrustDNSEndpoint())
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func (s *Server) rootsFile() string { return filepath.Join(s.dir, "roots.pem") }

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("gketest: %v", err)
	}
}

// must is for calls that fail only on a mistake in this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
