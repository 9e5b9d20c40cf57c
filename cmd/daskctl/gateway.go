package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/pki"
)

const (
	shownLogLines = 500
	// gatewayPatience is below that of the page, so that the page hears why.
	gatewayPatience = 20 * time.Second
)

// serveGateway gives a browser on this machine the head's dashboard, and returns its link.
// The token is in the path, since a browser would send a cookie to any other user's port too.
func serveGateway(cluster manage.Cluster, port int, token string) (link string, stop func() error, err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("/", toHead(cluster, api.DashboardPath))
	routes.Handle("GET "+api.MetricsPath, toHead(cluster, "/"))
	routes.HandleFunc("GET /logs", func(w http.ResponseWriter, r *http.Request) { serveLog(w, r, cluster) })
	server := &http.Server{Handler: behind(token, routes), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // returns when the server is closed
	return fmt.Sprintf("http://%s/%s/", listener.Addr(), token), server.Close, nil
}

// behind takes the token as the first part of the path, or as Prometheus sends it.
func behind(token string, routes http.Handler) http.HandlerFunc {
	is := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch first, _, below := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); {
		case is(first) && below:
			http.StripPrefix("/"+token, routes).ServeHTTP(w, r)
		case is(first):
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		case is(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			routes.ServeHTTP(w, r)
		default:
			http.Error(w, "This needs the whole link that daskctl printed.", http.StatusForbidden)
		}
	}
}

func toHead(cluster manage.Cluster, below string) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: string(pki.Head), Path: below})
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Cookie")
		},
		Transport: &http.Transport{
			DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
				defer cancel()
				return cluster.DialAsClient(ctx)
			},
			ResponseHeaderTimeout: gatewayPatience, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8,
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusNotFound && response.Request.URL.Path == api.DashboardPath {
				return errNoDashboard
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if head, headErr := cluster.Site.Head(r.Context(), cluster.Name); headErr == nil && !head.Alive {
				err = head.Cause
			}
			http.Error(w, fmt.Sprintf("The head of cluster %q does not answer: %v", cluster.Name, err), http.StatusBadGateway)
		},
	}
}

func serveLog(w http.ResponseWriter, r *http.Request, cluster manage.Cluster) {
	ctx, cancel := context.WithTimeout(r.Context(), gatewayPatience)
	defer cancel()
	var text bytes.Buffer
	if err := cluster.Site.Logs(ctx, cluster.ID(), backend.LogQuery{Replica: r.URL.Query().Get("replica"), Tail: shownLogLines}, &text); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = text.WriteTo(w) // fails only if the caller has left
}
