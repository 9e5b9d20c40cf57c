//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/provider"
)

type phase int

const (
	planning phase = iota
	applying
)

// spy sees what the testing framework cannot: the provider's warnings, and its reads of the backend.
type spy struct {
	reads atomic.Int64

	mu     sync.Mutex
	warned [2]string
}

func (s *spy) reset() {
	s.reads.Store(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warned = [2]string{}
}

func (s *spy) warnings(p phase) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.warned[p]
}

func (s *spy) note(p phase, diagnostics []*tfprotov6.Diagnostic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range diagnostics {
		if d.Severity == tfprotov6.DiagnosticSeverityWarning {
			s.warned[p] += fmt.Sprintf("%s\n%s\n", d.Summary, d.Detail)
		}
	}
}

func (l *lab) serveProvider() (tfprotov6.ProviderServer, error) {
	server, err := providerserver.NewProtocol6WithError(&provider.Provider{
		Runtime: backend.Runtime{Version: l.providerVersion, Dir: packageDir()},
		Wrap: func(site backend.Site) backend.Site {
			counted := countedSite{site, &l.spy.reads}
			if outfitter, able := site.(backend.Outfitter); able {
				return countedOutfitter{counted, outfitter, site.(backend.HeadChecker)}
			}
			if checker, able := site.(backend.PoolChecker); able {
				checked := countedChecker{counted, checker, site.(backend.HeadChecker)}
				if shipper, able := site.(backend.Shipper); able {
					return countedShipper{checked, shipper}
				}
				return checked
			}
			return countedProber{counted, site.(backend.Prober)}
		},
	})()
	return spiedServer{server, &l.spy}, err
}

type spiedServer struct {
	tfprotov6.ProviderServer
	spy *spy
}

func (s spiedServer) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	resp, err := s.ProviderServer.ReadResource(ctx, req)
	s.spy.note(planning, resp.Diagnostics)
	return resp, err
}

func (s spiedServer) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	resp, err := s.ProviderServer.PlanResourceChange(ctx, req)
	s.spy.note(planning, resp.Diagnostics)
	return resp, err
}

func (s spiedServer) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	resp, err := s.ProviderServer.ApplyResourceChange(ctx, req)
	s.spy.note(applying, resp.Diagnostics)
	return resp, err
}

// countedSite counts each call that only reads. Another test shows that a plan makes no other kind.
type countedSite struct {
	backend.Site
	reads *atomic.Int64
}

func (s countedSite) Store(cluster string) backend.Store {
	return countedStore{s.Site.Store(cluster), s.reads}
}

func (s countedSite) Head(ctx context.Context, cluster string) (backend.Head, error) {
	s.reads.Add(1)
	return s.Site.Head(ctx, cluster)
}

func (s countedSite) DialHead(ctx context.Context, cluster string) (net.Conn, error) {
	s.reads.Add(1)
	return s.Site.DialHead(ctx, cluster)
}

type countedProber struct {
	countedSite
	prober backend.Prober
}

func (p countedProber) Probe(ctx context.Context, cluster string, software spec.Software, scheduler bool) (spec.Versions, error) {
	p.reads.Add(1)
	return p.prober.Probe(ctx, cluster, software, scheduler)
}

type countedOutfitter struct {
	countedSite
	backend.Outfitter
	backend.HeadChecker
}

type countedChecker struct {
	countedSite
	backend.PoolChecker
	backend.HeadChecker
}

type countedShipper struct {
	countedChecker
	backend.Shipper
}

func (o countedOutfitter) Inspect(ctx context.Context, cluster *spec.Cluster, pools []*spec.Pool) ([]spec.Problem, error) {
	o.reads.Add(1)
	return o.Outfitter.Inspect(ctx, cluster, pools)
}

type countedStore struct {
	backend.Store
	reads *atomic.Int64
}

func (s countedStore) List(ctx context.Context) (map[string]backend.Record, error) {
	s.reads.Add(1)
	return s.Store.List(ctx)
}

func (s countedStore) Secret(ctx context.Context, name string) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Secret(ctx, name)
}
