package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// engineChosen marks, in private state, a cluster whose engine was set or was the default.
// Any other keeps the one that it has, since neither an import nor a provider upgrade may restart a head.
const engineChosen = "engine_chosen"

func engineAttribute() schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: "Whose scheduler and workers run: `go` for [the faster ones](../guides/engines.md) in `daskd`, or `python` for stock Dask's. " +
			"Default `go`, but a cluster that was imported or made under another default keeps its engine until this is set." + restarts,
		Optional: true, Computed: true, PlanModifiers: []planmodifier.String{defaultEngine{}},
	}
}

type defaultEngine struct{}

func (defaultEngine) Description(context.Context) string { return "defaults to " + spec.EngineGo }

func (d defaultEngine) MarkdownDescription(ctx context.Context) string { return d.Description(ctx) }

func (defaultEngine) PlanModifyString(ctx context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if !req.ConfigValue.IsNull() {
		return
	}
	chosen, diagnostics := req.Private.GetKey(ctx, engineChosen)
	resp.Diagnostics.Append(diagnostics...)
	if resp.PlanValue = req.StateValue; chosen != nil || req.StateValue.IsNull() {
		resp.PlanValue = types.StringValue(spec.EngineGo)
	}
}

type privateState interface {
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// noteEngine follows an apply.
func noteEngine(ctx context.Context, config tfsdk.Config, applied types.String, private privateState, diagnostics *diag.Diagnostics) {
	var configured types.String
	diagnostics.Append(config.GetAttribute(ctx, path.Root("engine"), &configured)...)
	if !configured.IsNull() || applied.ValueString() == spec.EngineGo {
		diagnostics.Append(private.SetKey(ctx, engineChosen, []byte("true"))...)
	}
}
