// Package datasources holds the provider's data sources, one to a file. They
// report what is registered at the scheduler now. With the head dead or the
// cluster gone they give zeros and a problem: an error would block the repair
// and the destroy.
package datasources

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

type attributes = map[string]schema.Attribute

type base struct{ backend *tf.Backend }

func (b *base) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	b.backend, _ = req.ProviderData.(*tf.Backend)
}

// observe reads the cluster of the id in one attribute, and returns that id as it was written.
func (b *base) observe(
	ctx context.Context, config tfsdk.Config, attribute string, kind spec.Kind, diags *diag.Diagnostics,
) (written string, id spec.ID, snapshot manage.Snapshot) {
	diags.Append(config.GetAttribute(ctx, path.Root(attribute), &written)...)
	id, cluster, err := b.backend.Resolve(written, kind)
	if err == nil {
		snapshot, err = b.backend.Observe(ctx, cluster)
	}
	tf.Failed(diags, "Cannot read the "+string(kind), err)
	return written, id, snapshot
}

func idAttribute(kind spec.Kind, description string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Required: true, Validators: []validator.String{tf.IDOf(kind)}}
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

func number(description string) schema.Attribute {
	return schema.Int64Attribute{MarkdownDescription: description, Computed: true}
}

func list(description string, row attributes) schema.Attribute {
	return schema.ListNestedAttribute{MarkdownDescription: description, Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: row}}
}

func merge(sets ...attributes) attributes {
	merged := attributes{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	return merged
}

// rows never returns nil, which Terraform would show as null and not as an empty list.
func rows[From, To any](from []From, convert func(From) To) []To {
	converted := make([]To, len(from))
	for i, item := range from {
		converted[i] = convert(item)
	}
	return converted
}
