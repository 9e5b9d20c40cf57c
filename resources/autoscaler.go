package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var (
	_ resource.ResourceWithConfigure      = (*autoscaler)(nil)
	_ resource.ResourceWithIdentity       = (*autoscaler)(nil)
	_ resource.ResourceWithImportState    = (*autoscaler)(nil)
	_ resource.ResourceWithModifyPlan     = (*autoscaler)(nil)
	_ resource.ResourceWithValidateConfig = (*autoscaler)(nil)
)

// NewAutoscaler returns dask_autoscaler.
func NewAutoscaler() resource.Resource { return &autoscaler{base{kind: spec.KindAutoscaler}} }

type autoscaler struct{ base }

type autoscalerModel struct {
	ID             types.String `tfsdk:"id"`
	PoolID         types.String `tfsdk:"pool_id"`
	MinReplicas    types.Int64  `tfsdk:"min_replicas"`
	MaxReplicas    types.Int64  `tfsdk:"max_replicas"`
	IdleTimeout    types.String `tfsdk:"idle_timeout"`
	TargetDuration types.String `tfsdk:"target_duration"`
	Timeouts       types.Object `tfsdk:"timeouts"`
}

func (m *autoscalerModel) spec() *spec.Autoscaler {
	return &spec.Autoscaler{
		MinReplicas: int(m.MinReplicas.ValueInt64()), MaxReplicas: int(m.MaxReplicas.ValueInt64()),
		IdleTimeout: text(m.IdleTimeout, spec.DefaultIdleTimeout), TargetDuration: text(m.TargetDuration, spec.DefaultTargetDuration),
	}
}

func (m *autoscalerModel) refresh(stored *spec.Autoscaler) {
	m.MinReplicas, m.MaxReplicas = types.Int64Value(int64(stored.MinReplicas)), types.Int64Value(int64(stored.MaxReplicas))
	m.IdleTimeout, m.TargetDuration = types.StringValue(string(stored.IdleTimeout)), types.StringValue(string(stored.TargetDuration))
}

func (*autoscaler) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_autoscaler"
}

func (*autoscaler) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Sizes one pool to the work that it can run and the data that it holds. It runs in the cluster's head, " +
			"and never removes a busy replica or the last copy of data. Without it, the pool keeps the size that it has.",
		Attributes: attributes{
			"id":      idAttribute(),
			"pool_id": parentAttribute(spec.KindPool, "The `id` of a `dask_worker_pool` that does not set `replicas`."),
			"min_replicas": schema.Int64Attribute{
				MarkdownDescription: "The replicas that stay however idle they are. Default `0`." + live,
				Optional:            true, Computed: true, Default: int64default.StaticInt64(0),
			},
			"max_replicas": schema.Int64Attribute{
				MarkdownDescription: "The most replicas, up to 10,000. Only the successors of replicas that must go may pass it." + live,
				Required:            true,
			},
			"idle_timeout": textAttribute("How long the pool keeps replicas that it no longer needs.", spec.DefaultIdleTimeout, live),
			"target_duration": textAttribute("The pool grows to finish the tasks at hand in about this time.",
				spec.DefaultTargetDuration, live),
			"timeouts": timeoutsAttribute(map[string]string{
				"create": "How long to wait for `min_replicas`. If they are still on their way then, apply ends with a warning. Default `10m`.",
				"update": "The same, for a change. Default `30m`.",
			}),
		},
	}
}

func (*autoscaler) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config autoscalerModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); !resp.Diagnostics.HasError() {
		reportFaults(req.Config, config.spec().Validate(), &resp.Diagnostics)
	}
}

func (r *autoscaler) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var plan *autoscalerModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); plan != nil {
		r.checkParent("pool_id", plan.PoolID, spec.KindPool, &resp.Diagnostics)
	}
}

func (r *autoscaler) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m autoscalerModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	pool, c := r.resolve(m.PoolID, spec.KindPool, &resp.Diagnostics)
	stored, _ := r.change(ctx, "create", c, tf.Timeout(m.Timeouts, "create", defaultCreateTimeout), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return c.CreateAutoscaler(ctx, pool.Pool, m.spec()) })
	if stored {
		m.ID = types.StringValue(pool.AutoscalerID().String())
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
		setIdentity(ctx, resp.Identity, pool.AutoscalerID(), &resp.Diagnostics)
	}
}

func (r *autoscaler) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m autoscalerModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	id, snapshot, ok := r.refresh(ctx, m.ID, resp)
	if !ok {
		return
	}
	m.refresh(snapshot.Specs.Autoscalers[id.Pool].Spec)
	if m.PoolID.IsNull() {
		m.PoolID = types.StringValue(id.PoolID(id.Pool).String())
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
}

func (r *autoscaler) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m autoscalerModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	id, c := r.resolve(m.ID, spec.KindAutoscaler, &resp.Diagnostics)
	setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	stored, _ := r.change(ctx, "update", c, tf.Timeout(m.Timeouts, "update", defaultUpdateTimeout), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return c.UpdateAutoscaler(ctx, id.Pool, m.spec()) })
	if stored {
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

func (r *autoscaler) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m autoscalerModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	id, c := r.resolve(m.ID, spec.KindAutoscaler, &resp.Diagnostics)
	r.change(ctx, "delete", c, defaultDeleteTimeout, &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) {
			return manage.Outcome{}, c.DeleteAutoscaler(ctx, id.Pool)
		})
}
