package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

type identityField struct {
	name, description string
	value             *string
}

// identityFields lists the names that identify an object within the provider's backend.
func identityFields(id *spec.ID) []identityField {
	cluster := identityField{"cluster", "The name of the cluster.", &id.Cluster}
	switch id.Kind {
	case spec.KindPool:
		return []identityField{cluster, {"name", "The name of the pool.", &id.Pool}}
	case spec.KindAutoscaler:
		return []identityField{cluster, {"pool", "The name of the pool that it sizes.", &id.Pool}}
	default:
		cluster.name = "name"
		return []identityField{cluster}
	}
}

func (b *base) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{}
	for _, field := range identityFields(&spec.ID{Kind: b.kind}) {
		resp.IdentitySchema.Attributes[field.name] = identityschema.StringAttribute{RequiredForImport: true, Description: field.description}
	}
}

func setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity, id spec.ID, diags *diag.Diagnostics) {
	if identity == nil || id.Kind == "" {
		return
	}
	for _, field := range identityFields(&id) {
		diags.Append(identity.SetAttribute(ctx, path.Root(field.name), *field.value)...)
	}
}

// ImportState sets only the id: the stored spec holds the rest, and Read fills it in.
func (b *base) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	summary := "Cannot import the " + string(b.kind)
	text := req.ID
	if text == "" && req.Identity != nil {
		id := spec.ID{Kind: b.kind}
		for _, field := range identityFields(&id) {
			resp.Diagnostics.Append(req.Identity.GetAttribute(ctx, path.Root(field.name), field.value)...)
		}
		cluster, err := b.backend.Cluster(id.Cluster)
		if resp.Diagnostics.HasError() || tf.Failed(&resp.Diagnostics, summary, err) {
			return
		}
		id.Backend = cluster.Site.URL()
		text = id.String()
	}
	id, _, err := b.backend.Resolve(text, b.kind)
	if !tf.Failed(&resp.Diagnostics, summary, err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), id.String())...)
		setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	}
}
