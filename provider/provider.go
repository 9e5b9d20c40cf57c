// Package provider is the provider block: it picks a backend.
package provider

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/datasources"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes"
	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
	"github.com/daskform/terraform-provider-dask/resources"
)

var (
	_ provider.ProviderWithConfigValidators   = (*Provider)(nil)
	_ provider.ProviderWithEphemeralResources = (*Provider)(nil)
)

// Address is the provider's source in required_providers.
const Address = "terraform.local/daskform/dask"

// Provider is the dask provider.
type Provider struct {
	// Runtime is the daskd in the provider's package.
	Runtime backend.Runtime
	// Wrap, if set, lets tests see the calls to the backend.
	Wrap func(backend.Site) backend.Site
}

// model has each backend's block by name, since the batch systems are whichever dialect.All has.
type model map[string]types.Object

type localModel struct {
	StateDir string `json:"state_dir"`
}

type gkeModel struct {
	Project                   string `json:"project"`
	Location                  string `json:"location"`
	Cluster                   string `json:"cluster"`
	Namespace                 string `json:"namespace"`
	Endpoint                  string `json:"endpoint"`
	Credentials               string `json:"credentials"`
	AccessToken               string `json:"access_token"`
	ImpersonateServiceAccount string `json:"impersonate_service_account"`
}

func (m model) open(runtime backend.Runtime) (backend.Site, error) {
	for system := range dialect.All {
		if config := tf.Decode[batch.Config](m[system]); config != nil {
			return config.Open(system, runtime)
		}
	}
	if config := tf.Decode[kubernetes.Config](m[spec.Kubernetes]); config != nil {
		return config.Open()
	}
	if config := tf.Decode[yarn.Config](m[spec.YARN]); config != nil {
		return config.Open(runtime)
	}
	if g := tf.Decode[gkeModel](m[spec.GKE]); g != nil {
		return manage.OpenGKE(gke.Config{
			Project: g.Project, Location: g.Location, Cluster: g.Cluster, Endpoint: g.Endpoint,
			Credentials: g.Credentials, AccessToken: g.AccessToken, ImpersonateServiceAccount: g.ImpersonateServiceAccount,
		}, cmp.Or(g.Namespace, "default"))
	}
	url, err := local.URL(cmp.Or(tf.Decode[localModel](m[spec.Local]), &localModel{}).StateDir)
	if err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	}
	return manage.Open(url)
}

// Metadata implements provider.Provider.
func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "dask", p.Runtime.Version
}

// Configure makes no call to a backend. Unknown is not unset: a block that is
// not known yet picks no backend, and never the default one.
func (p *Provider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	configured := &tf.Backend{Runtime: p.Runtime}
	resp.ResourceData, resp.DataSourceData, resp.EphemeralResourceData = configured, configured, configured
	if !req.Config.Raw.IsFullyKnown() {
		if req.ClientCapabilities.DeferralAllowed {
			resp.Deferred = &provider.Deferred{Reason: provider.DeferredReasonProviderConfigUnknown}
		}
		return
	}
	m := model{}
	for name := range req.Config.Schema.GetAttributes() {
		var block types.Object
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(name), &block)...)
		m[name] = block
	}
	if resp.Diagnostics.HasError() {
		return
	}
	// A kubeconfig that the same apply writes is not there at plan, so an error waits until the backend is used.
	if configured.Site, configured.Unusable = m.open(p.Runtime); configured.Unusable == nil && p.Wrap != nil {
		configured.Site = p.Wrap(configured.Site)
	}
}

// Resources implements provider.Provider.
func (*Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{resources.NewCluster, resources.NewWorkerPool, resources.NewAutoscaler, resources.NewImage}
}

// DataSources implements provider.Provider.
func (*Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{datasources.NewCluster, datasources.NewWorkerPool, datasources.NewWorkers, datasources.NewCredentials}
}

// EphemeralResources implements provider.ProviderWithEphemeralResources.
func (*Provider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{datasources.NewEphemeralCredentials}
}
