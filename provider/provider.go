// Package provider is the provider block: it picks a backend.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/datasources"
	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/internal/tf"
	"github.com/daskform/terraform-provider-dask/resources"
)

var _ provider.ProviderWithEphemeralResources = (*Provider)(nil)

// Address is the provider's source in required_providers.
const Address = "terraform.local/daskform/dask"

// Provider is the dask provider.
type Provider struct {
	// Runtime is the daskd in the provider's package.
	Runtime backend.Runtime
	// Open returns the backend that a URL names.
	Open func(url string) (backend.Site, error)
}

type model struct {
	Local *localModel `tfsdk:"local"`
}

type localModel struct {
	StateDir types.String `tfsdk:"state_dir"`
}

// Metadata implements provider.Provider.
func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "dask", p.Runtime.Version
}

// Schema implements provider.Provider.
func (*Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs Dask clusters. With no backend set, it uses `local` and its default `state_dir`.",
		Attributes: map[string]schema.Attribute{
			"local": schema.SingleNestedAttribute{
				MarkdownDescription: "Run clusters as processes on this machine, which must be Linux or macOS.", Optional: true,
				Attributes: map[string]schema.Attribute{
					"state_dir": schema.StringAttribute{
						MarkdownDescription: "The folder that holds each cluster's specs, keys, logs and spilled data. " +
							"The default is `$XDG_STATE_HOME/dask`, or `~/.local/state/dask`.",
						Optional: true,
					},
				},
			},
		},
	}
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
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if m.Local == nil {
		m.Local = &localModel{}
	}
	url, err := local.URL(m.Local.StateDir.ValueString())
	if err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("local").AtName("state_dir"), "Invalid state_dir", err.Error()+".")
		return
	}
	configured.Site, err = p.Open(url)
	tf.Failed(&resp.Diagnostics, "Cannot use the backend", err)
}

// Resources implements provider.Provider.
func (*Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{resources.NewCluster, resources.NewWorkerPool, resources.NewAutoscaler}
}

// DataSources implements provider.Provider.
func (*Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{datasources.NewCluster, datasources.NewWorkerPool, datasources.NewWorkers, datasources.NewCredentials}
}

// EphemeralResources implements provider.ProviderWithEphemeralResources.
func (*Provider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{datasources.NewEphemeralCredentials}
}
