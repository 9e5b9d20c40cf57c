package datasources

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/clientconfig"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var (
	_ datasource.DataSourceWithConfigure       = (*credentials)(nil)
	_ ephemeral.EphemeralResourceWithConfigure = (*ephemeralCredentials)(nil)
)

// NewCredentials returns the data source dask_credentials.
func NewCredentials() datasource.DataSource { return &credentials{} }

// NewEphemeralCredentials returns its twin, which Terraform never stores.
func NewEphemeralCredentials() ephemeral.EphemeralResource { return &ephemeralCredentials{} }

type (
	credentials          struct{ base }
	ephemeralCredentials struct{ backend *tf.Backend }
)

type credentialsModel struct {
	ClusterID     string `tfsdk:"cluster_id"`
	Address       string `tfsdk:"address"`
	CACertificate string `tfsdk:"ca_certificate"`
	Certificate   string `tfsdk:"certificate"`
	PrivateKey    string `tfsdk:"private_key"`
	ExpiresAt     string `tfsdk:"expires_at"`
	Config        string `tfsdk:"config"`
}

const credentialsDescription = "The cluster's current client certificate, and a Dask config file with which a bare `Client()` connects. " +
	"Whoever holds it can run any code in the cluster until it expires. "

var credentialsAttributes = map[string]schema.StringAttribute{
	"cluster_id":     idAttribute(spec.KindCluster, "The `id` of the `dask_cluster`."),
	"address":        {Computed: true, MarkdownDescription: "The scheduler's address."},
	"ca_certificate": {Computed: true, MarkdownDescription: "The cluster's CA, in PEM."},
	"certificate":    {Computed: true, MarkdownDescription: "The client certificate, in PEM."},
	"private_key":    {Computed: true, Sensitive: true, MarkdownDescription: "Its key, in PEM."},
	"expires_at":     {Computed: true, MarkdownDescription: "When it expires, in RFC 3339."},
	"config": {
		Computed: true, Sensitive: true,
		MarkdownDescription: "YAML with the address and all three PEMs. Save it in `~/.config/dask`, or name it in `DASK_CONFIG`.",
	},
}

func (*credentials) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_credentials"
}

func (*credentials) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.MarkdownDescription = credentialsDescription + "The key is kept in Terraform's state; the ephemeral resource of the same name keeps nothing."
	resp.Schema.Attributes = attributes{}
	for name, attribute := range credentialsAttributes {
		resp.Schema.Attributes[name] = attribute
	}
}

func (d *credentials) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	if m := readCredentials(ctx, d.backend, req.Config, &resp.Diagnostics); m != nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (*ephemeralCredentials) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_credentials"
}

func (e *ephemeralCredentials) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	e.backend, _ = req.ProviderData.(*tf.Backend)
}

func (*ephemeralCredentials) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.MarkdownDescription = credentialsDescription + "Nothing of it is kept in a plan or in state."
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{}
	for name, a := range credentialsAttributes {
		resp.Schema.Attributes[name] = ephemeralschema.StringAttribute{
			MarkdownDescription: a.MarkdownDescription, Required: a.Required, Computed: a.Computed, Sensitive: a.Sensitive, Validators: a.Validators,
		}
	}
}

func (e *ephemeralCredentials) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	if m := readCredentials(ctx, e.backend, req.Config, &resp.Diagnostics); m != nil {
		resp.Diagnostics.Append(resp.Result.Set(ctx, m)...)
	}
}

// readCredentials needs no head: it reads the certificate that the head last published.
func readCredentials(ctx context.Context, b *tf.Backend, config tfsdk.Config, diags *diag.Diagnostics) *credentialsModel {
	const summary = "Cannot read the credentials"
	m := &credentialsModel{}
	diags.Append(config.GetAttribute(ctx, path.Root("cluster_id"), &m.ClusterID)...)
	_, cluster, err := b.Resolve(m.ClusterID, spec.KindCluster)
	if tf.Failed(diags, summary, err) {
		return nil
	}
	access, err := cluster.OutsideAccess(ctx)
	if errors.Is(err, backend.ErrNotFound) {
		diags.AddWarning("The cluster has no credentials", "They are empty until its head runs: "+err.Error()+".")
		return m
	}
	if tf.Failed(diags, summary, err) {
		return nil
	}
	file, err := clientconfig.Inline(access).YAML()
	if tf.Failed(diags, summary, err) {
		return nil
	}
	m.Address, m.CACertificate, m.Certificate, m.PrivateKey = access.Address, access.CA, access.Certificate, access.Key
	m.ExpiresAt, m.Config = access.Expires.UTC().Format(time.RFC3339), string(file)
	return m
}
