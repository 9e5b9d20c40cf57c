package head

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/api"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const maxReportBytes = 2 << 20

// serve opens the control API and announces it.
func (h *head) serve() (*http.Server, error) {
	listener, err := tls.Listen("tcp", h.Seat.Addresses().Control, h.keys.identity.HeadListener())
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET "+api.StatusPath, only(h.serveStatus, pki.Viewer))
	routes.Handle("POST "+api.ReportPath, only(h.serveReport, pki.Replica))
	routes.Handle("GET "+api.MetricsPath, only(h.recorder.Metrics().ServeHTTP, pki.Viewer, pki.Client))
	pages := h.recorder.Pages(h.scheduler.Info().PagesPort, h.keys.identity.Dialer(pki.Scheduler))
	routes.Handle(api.DashboardPath, only(http.StripPrefix(strings.TrimSuffix(api.DashboardPath, "/"), pages).ServeHTTP, pki.Client))
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: h.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	if poller, polls := h.Launcher.(backend.Poller); polls {
		server.ConnState = h.noticeExits(poller)
	}
	go func() { _ = server.Serve(listener) }() // returns when the server is closed
	if err := h.Seat.Announce(listener.Addr().String()); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

func only(handle http.HandlerFunc, roles ...pki.Role) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if peer, _ := pki.Peer(r.TLS); !slices.Contains(roles, peer) {
			http.Error(w, "this needs a "+string(roles[0])+" certificate", http.StatusForbidden)
			return
		}
		handle(w, r)
	}
}

// hold waits for news, but no longer than api.Hold.
func hold(r *http.Request, news <-chan struct{}) {
	timer := time.NewTimer(api.Hold)
	defer timer.Stop()
	select {
	case <-news:
	case <-timer.C:
	case <-r.Context().Done():
	}
}

func (h *head) serveStatus(w http.ResponseWriter, r *http.Request) {
	if after := r.URL.Query().Get("after"); after != "" {
		if status, replaced := h.board.read(); strconv.FormatUint(status.Sequence, 10) == after {
			hold(r, replaced)
		}
	} else {
		refreshed := make(chan struct{})
		select {
		case h.refresh <- refreshed:
		case <-r.Context().Done():
			return
		}
		select {
		case <-refreshed:
		case <-r.Context().Done():
			return
		}
	}
	status, _ := h.board.read()
	api.Answer(w, status)
}

func (h *head) serveReport(w http.ResponseWriter, r *http.Request) {
	var report api.Report
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReportBytes)).Decode(&report); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, name := pki.Peer(r.TLS)
	orders, reordered := h.roster.receive(name, report)
	if reordered != nil && orders == report.Orders && !report.Renew && report.Fatal == nil {
		hold(r, reordered)
		orders, reordered = h.roster.receive(name, report)
	}
	if reordered == nil {
		http.Error(w, "the backend does not list replica "+name, http.StatusForbidden)
		return
	}

	assignment := api.Assignment{Orders: orders}
	if report.Orders.Epoch != orders.Epoch {
		info := h.scheduler.Info()
		assignment.Scheduler = &api.Scheduler{Engine: h.cluster.Engine, Address: info.Address, Versions: info.Versions, Software: h.cluster.Over(spec.Software{})}
	}
	if report.Renew {
		credentials, err := h.keys.issue(pki.Replica, name)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		assignment.Credentials = &credentials
	}
	api.Answer(w, assignment)
}
