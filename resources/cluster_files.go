package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func filesDigestAttribute() schema.Attribute {
	return schema.StringAttribute{
		MarkdownDescription: "On YARN, a digest of the files that `yarn` names. Each plan reads them, so a file with new content plans a change.", Computed: true,
	}
}

// planFiles leaves any new digest to the apply, which may be what writes the files.
func (r *cluster) planFiles(ctx context.Context, config tfsdk.Config, plan, state *clusterModel, resp *resource.ModifyPlanResponse) {
	// Terraform plans an update again as it applies, when a file may have changed, and the two plans must agree.
	updating := plan.FilesDigest.IsUnknown()
	shipper, ships := r.backend.Site.(backend.Shipper)
	switch wanted := plan.spec(); {
	case unknownIn(config, &resp.Diagnostics)("yarn"):
		plan.FilesDigest = types.StringUnknown()
	case len(wanted.Shipments()) == 0:
		plan.FilesDigest = types.StringNull()
	case ships:
		digest, err := shipper.FilesDigest(ctx, wanted)
		if err != nil {
			// An error would block a destroy too.
			resp.Diagnostics.AddAttributeWarning(path.Root("yarn"), "A file cannot be read", err.Error()+". Apply fails unless it can be by then.")
		}
		if plan.FilesDigest = types.StringValue(digest); !plan.FilesDigest.Equal(state.FilesDigest) {
			plan.FilesDigest = types.StringUnknown()
		}
	}
	if !updating || plan.FilesDigest.IsNull() {
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("files_digest"), plan.FilesDigest)...)
	}
}

// withFiles settles the digest ahead of a create or an update.
func (r *cluster) withFiles(
	m *clusterModel, operate func(context.Context, *spec.Cluster, backend.Runtime) (manage.Outcome, error),
) func(context.Context) (manage.Outcome, error) {
	return func(ctx context.Context) (_ manage.Outcome, err error) {
		if m.FilesDigest.IsUnknown() {
			var digest string
			if shipper, ships := r.backend.Site.(backend.Shipper); ships {
				if digest, err = shipper.FilesDigest(ctx, m.spec()); err != nil {
					return manage.Outcome{}, err
				}
			}
			m.FilesDigest = types.StringPointerValue(nonZero(digest))
		}
		return operate(ctx, m.spec(), r.backend.Runtime)
	}
}
