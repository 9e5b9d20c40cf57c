// Package kubernetes is the Kubernetes backend as the provider and daskctl see
// it. It needs no operator, no CRD and no right outside its namespaces.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
)

// connectTimeout keeps a firewall that drops packets from looking like a hang.
const connectTimeout = 10 * time.Second

type site struct {
	url, namespace string
	host           cloud.Host

	mu         sync.Mutex
	connection *cloud.Connection
	api        kube.API
}

var (
	_ backend.Outfitter   = (*site)(nil)
	_ backend.HeadChecker = (*site)(nil)
	_ backend.Tunneler    = (*site)(nil)
)

// New returns the backend in one namespace of the cluster that base names. It connects on first use.
func New(base url.URL, namespace string, host cloud.Host) (backend.Site, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("%q is not a namespace; use lower-case letters, digits and hyphens", namespace)
	}
	base.Path = strings.TrimSuffix(base.Path, "/") + namespacesPath + namespace
	return &site{url: base.String(), namespace: namespace, host: host}, nil
}

const namespacesPath = "/namespaces/"

func (s *site) URL() string { return s.url }

// connected is one Dask cluster, with a way to reach it.
type connected struct {
	kube.Cluster
	*cloud.Connection
}

func (s *site) connect(ctx context.Context, cluster string) (connected, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connection == nil {
		connection, err := s.host.Connect(ctx)
		if err != nil {
			return connected{}, err
		}
		config := rest.CopyConfig(connection.Config)
		config.Dial = (&net.Dialer{Timeout: connectTimeout, KeepAlive: 15 * time.Second}).DialContext
		if hint := connection.UnreachableHint; hint != "" {
			// It goes innermost, so that a failure to get a token does not get the hint.
			hinted := func(next http.RoundTripper) http.RoundTripper { return hinting{next, hint} }
			config.WrapTransport = transport.Wrappers(hinted, config.WrapTransport)
		}
		if s.api, err = kube.NewAPI(config, s.namespace); err != nil {
			return connected{}, err
		}
		s.connection = connection
	}
	return connected{kube.Cluster{API: s.api, Name: cluster}, s.connection}, nil
}

// hinting says what to check when the API server cannot be reached.
type hinting struct {
	next http.RoundTripper
	hint string
}

func (h hinting) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := h.next.RoundTrip(request)
	if err != nil && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w. %s", err, h.hint)
	}
	return response, err
}

// Prepare makes the anchor.
func (s *site) Prepare(ctx context.Context, cluster string) error {
	c, err := s.connect(ctx, cluster)
	if err != nil {
		return err
	}
	anchor := &corev1.ConfigMap{ObjectMeta: c.Meta(c.ObjectName(kube.Anchor), kube.Anchor, kube.ConfigMaps, nil)}
	switch err := c.Create(ctx, kube.ConfigMaps, anchor); {
	case errors.Is(err, backend.ErrConflict):
		_, err = c.ReadAnchor(ctx)
		return err
	case errors.Is(err, backend.ErrNotFound):
		return fmt.Errorf("%w; create the namespace first", err)
	default:
		return err
	}
}

func (s *site) Store(cluster string) backend.Store { return lazyStore{s, cluster} }
