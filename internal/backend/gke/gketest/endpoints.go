package gketest

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"k8s.io/client-go/rest"
)

// Endpoint is one way to the cluster's API server, named as the provider names it.
type Endpoint string

// DNS has a certificate from a system root, and the others from the cluster's CA.
const (
	DNS     Endpoint = "dns"
	Public  Endpoint = "public"
	Private Endpoint = "private"
)

// SetEndpoints turns these on and the others off. As on GKE, Public implies Private.
func (s *Server) SetEndpoints(on ...Endpoint) {
	dns, public := slices.Contains(on, DNS), slices.Contains(on, Public)
	private := public || slices.Contains(on, Private)
	s.EditCluster(func(c *containerpb.Cluster) {
		s.on = map[Endpoint]bool{DNS: dns, Public: public, Private: private}
		ip := &containerpb.ControlPlaneEndpointsConfig_IPEndpointsConfig{Enabled: &private, EnablePublicEndpoint: &public}
		c.Endpoint = s.addresses[DNS]
		if private {
			ip.PrivateEndpoint, c.Endpoint = s.addresses[Private], s.addresses[Private]
		}
		if public {
			ip.PublicEndpoint, c.Endpoint = s.addresses[Public], s.addresses[Public]
		}
		c.ControlPlaneEndpointsConfig = &containerpb.ControlPlaneEndpointsConfig{
			DnsEndpointConfig: &containerpb.ControlPlaneEndpointsConfig_DNSEndpointConfig{Endpoint: s.addresses[DNS], AllowExternalTraffic: &dns},
			IpEndpointsConfig: ip,
		}
	})
}

// SetReachable with false drops each new request unanswered although the endpoint
// is on, as for a caller outside the authorized networks.
func (s *Server) SetReachable(endpoint Endpoint, reachable bool) {
	s.locked(func() { s.unreachable[endpoint] = !reachable })
}

// Requests counts what an endpoint has passed on.
func (s *Server) Requests(endpoint Endpoint) (count int) {
	s.locked(func() { count = s.requests[endpoint] })
	return count
}

func (s *Server) front(endpoint Endpoint, behind http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var on, unreachable bool
		s.locked(func() { on, unreachable = s.on[endpoint], s.unreachable[endpoint] })
		switch {
		case unreachable || !on && endpoint != DNS:
			panic(http.ErrAbortHandler)
		case !on:
			http.Error(w, "This endpoint does not allow external traffic.", http.StatusForbidden)
		case !s.authenticated(r):
			writeJSON(w, http.StatusUnauthorized, object{
				"kind": "Status", "apiVersion": "v1", "status": "Failure",
				"message": "Unauthorized", "reason": "Unauthorized", "code": http.StatusUnauthorized,
			})
		default:
			s.locked(func() { s.requests[endpoint]++ })
			behind.ServeHTTP(w, r)
		}
	}
}

func newProxy(kubernetes *rest.Config) (http.Handler, error) {
	if kubernetes == nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }), nil
	}
	kubernetes = rest.CopyConfig(kubernetes)
	kubernetes.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrades.
	target, _, err := rest.DefaultServerUrlFor(kubernetes)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(kubernetes)
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	}, nil
}
