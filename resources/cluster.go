package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
	"github.com/daskform/terraform-provider-dask/internal/version"
)

var (
	_ resource.ResourceWithConfigure      = (*cluster)(nil)
	_ resource.ResourceWithIdentity       = (*cluster)(nil)
	_ resource.ResourceWithImportState    = (*cluster)(nil)
	_ resource.ResourceWithModifyPlan     = (*cluster)(nil)
	_ resource.ResourceWithValidateConfig = (*cluster)(nil)
)

// NewCluster returns dask_cluster.
func NewCluster() resource.Resource { return &cluster{base{kind: spec.KindCluster}} }

type cluster struct{ base }

type clusterModel struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
	softwareModel
	Engine              types.String `tfsdk:"engine"`
	SchedulerPort       types.Int64  `tfsdk:"scheduler_port"`
	CAVersion           types.Int64  `tfsdk:"ca_version"`
	CertificateLifetime types.String `tfsdk:"certificate_lifetime"`
	RuntimeVersion      types.String `tfsdk:"runtime_version"`
	Kubernetes          types.Object `tfsdk:"kubernetes"`
	Batch               types.Object `tfsdk:"batch"`
	YARN                types.Object `tfsdk:"yarn"`
	FilesDigest         types.String `tfsdk:"files_digest"`
	Health              types.String `tfsdk:"health"`
	Timeouts            types.Object `tfsdk:"timeouts"`
}

func (m *clusterModel) spec() *spec.Cluster {
	return &spec.Cluster{
		Name: m.Name.ValueString(), Software: m.software(spec.DefaultPython), Engine: text(m.Engine, spec.EngineGo),
		SchedulerPort: int(m.SchedulerPort.ValueInt64()), CAVersion: int(m.CAVersion.ValueInt64()),
		CertificateLifetime: text(m.CertificateLifetime, spec.DefaultCertificateLifetime),
		RuntimeVersion:      text(m.RuntimeVersion, version.Version),
		Image:               m.Image.ValueString(), Kubernetes: tf.Decode[spec.KubernetesCluster](m.Kubernetes),
		Batch: tf.Decode[spec.BatchCluster](m.Batch), YARN: tf.Decode[spec.YARNCluster](m.YARN), FilesDigest: m.FilesDigest.ValueString(),
	}
}

func (m *clusterModel) refresh(ctx context.Context, stored *spec.Cluster) error {
	m.softwareModel.refresh(stored.Software, stored.Image)
	m.Engine = types.StringValue(stored.Engine)
	if port := int64(stored.SchedulerPort); port != m.SchedulerPort.ValueInt64() {
		m.SchedulerPort = types.Int64PointerValue(nonZero(port))
	}
	m.CAVersion = types.Int64Value(int64(stored.CAVersion))
	m.CertificateLifetime = types.StringValue(string(stored.CertificateLifetime))
	m.RuntimeVersion = types.StringValue(stored.RuntimeVersion)
	m.FilesDigest = types.StringPointerValue(nonZero(stored.FilesDigest))
	var kubernetesErr, batchErr, yarnErr error
	m.Kubernetes, kubernetesErr = tf.Refreshed(ctx, m.Kubernetes, stored.Kubernetes)
	m.Batch, batchErr = tf.Refreshed(ctx, m.Batch, stored.Batch)
	m.YARN, yarnErr = tf.Refreshed(ctx, m.YARN, stored.YARN)
	return errors.Join(kubernetesErr, batchErr, yarnErr)
}

func (*cluster) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (*cluster) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The head of a Dask cluster: its scheduler, and the control loop that sizes its pools. " +
			"Restarting the head keeps the replicas but loses all tasks and data, so the plan warns of it and apply waits for an idle cluster.",
		Attributes: attributes{
			"id":   idAttribute(),
			"name": nameAttribute("The cluster's name, unique on its backend."),
			"python": textAttribute("An interpreter that has Dask, where the cluster runs: a whole path, or a name on the `PATH`.",
				spec.DefaultPython, restarts),
			"image": optionalText("On Kubernetes and GKE, an image that has Dask and `daskd`, such as the `ref` of a `dask_image`. " +
				"A change restarts the head and rolls the replicas."),
			"kubernetes":   clusterKubernetesAttribute(),
			"batch":        clusterBatchAttribute(),
			"yarn":         clusterYARNAttribute(),
			"files_digest": filesDigestAttribute(),
			"engine":       engineAttribute(),
			"env":          optionalMap("Environment variables of the scheduler and of all workers." + restarts),
			"config": optionalMap("Dask's own settings for the scheduler and all workers, by dotted key. Values are read as Dask reads " +
				"its environment variables, so write a list with `jsonencode`." + restarts),
			"scheduler_port": schema.Int64Attribute{
				MarkdownDescription: "The scheduler's port. On Kubernetes the default is 8786. Elsewhere it takes a free one, and keeps it across restarts if it can." + restarts,
				Optional:            true,
			},
			"ca_version": schema.Int64Attribute{
				MarkdownDescription: "Any other number makes a new CA, which revokes every certificate. Default `1`. " +
					"A change restarts the head and replaces the replicas.",
				Optional: true, Computed: true, Default: int64default.StaticInt64(1),
			},
			"certificate_lifetime": textAttribute("How long each certificate lasts. It is renewed after a third of that.",
				spec.DefaultCertificateLifetime, live),
			"runtime_version": schema.StringAttribute{
				MarkdownDescription: "The version of `daskd` in the cluster. Left out, it stays as it is through provider upgrades, " +
					"until another change restarts the head anyway. Set it to the provider's version to upgrade at once. " +
					"A change restarts the head and rolls the replicas.",
				Optional: true, Computed: true,
			},
			"health": healthAttribute("the head is dead, or the cluster's stored spec or another of its objects is gone"),
			"timeouts": timeoutsAttribute(map[string]string{
				"create": "How long to wait for the head to start. Default `10m`.",
				"update": "How long to wait for an idle cluster before a restart, and for the restart. Default `30m`.",
				"delete": "How long to wait for the cluster's removal. Default `5m`.",
			}),
		},
	}
}

func (*cluster) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config clusterModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); !resp.Diagnostics.HasError() {
		wanted := config.spec()
		settings := wanted.OnKubernetes()
		reportFaults(req.Config, append(wanted.Validate(), kube.CheckPod(settings.Pod, settings.ClientNamespaces...)...), &resp.Diagnostics)
	}
}

// ModifyPlan settles runtime_version, and warns of a restart and of settings that will not count.
func (r *cluster) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var plan clusterModel
	var state *clusterModel
	attribute := path.Root("runtime_version")
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, attribute, &plan.RuntimeVersion)...)
	if resp.Diagnostics.HasError() {
		return
	}
	r.checkBackend(req.Config, plan.spec(), &resp.Diagnostics)
	for _, unheeded := range plan.spec().Unheeded() {
		resp.Diagnostics.AddAttributeWarning(path.Root(unheeded.Attribute), "A Dask setting is not followed", unheeded.Message+".")
	}
	carried, configured := types.StringValue(r.backend.Runtime.Version), plan.RuntimeVersion
	if state == nil {
		state = &clusterModel{RuntimeVersion: carried}
	}
	if !checkRuntimeVersion(configured, carried, state.RuntimeVersion, &resp.Diagnostics) {
		return
	}
	if configured.IsNull() {
		plan.RuntimeVersion = state.RuntimeVersion
	}
	r.planFiles(ctx, req.Config, &plan, state, resp)

	if plan.Name.Equal(state.Name) {
		unknown := unknownIn(req.Config, &resp.Diagnostics)("python", "engine", "env", "config", "scheduler_port", "ca_version", "runtime_version", "image", "kubernetes", "batch", "yarn")
		changed := unknown || plan.FilesDigest.IsUnknown() && r.backend.Site != nil || plan.spec().Revision() != state.spec().Revision()
		dead := !slices.Contains([]string{healthy, unfinished, string(spec.SpecMissing), string(spec.ObjectChanged)}, state.Health.ValueString())
		if (changed || state.Health.ValueString() == unfinished) && !dead || state.Health.ValueString() == string(spec.HeadOutdated) {
			resp.Diagnostics.AddWarning(fmt.Sprintf("Dask cluster %s will restart", plan.Name),
				"This change restarts the head. Apply waits until no task runs. Results held in the cluster are then lost, and clients must submit their work again.")
		}
		if configured.IsNull() && state.RuntimeVersion != carried && (changed || dead) {
			if plan.RuntimeVersion = carried; unknown && !dead {
				plan.RuntimeVersion = types.StringUnknown()
			}
		}
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, attribute, plan.RuntimeVersion)...)
}

func (r *cluster) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m clusterModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	c, err := r.backend.Cluster(m.Name.ValueString())
	if tf.Failed(&resp.Diagnostics, "Cannot create the cluster", err) {
		return
	}
	stored, health := r.change(ctx, "create", c, tf.Timeout(m.Timeouts, "create", defaultCreateTimeout), &resp.Diagnostics,
		r.withFiles(&m, c.Create))
	if stored {
		m.ID, m.Health = types.StringValue(c.ID().String()), health
		noteEngine(ctx, req.Config, m.Engine, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
		setIdentity(ctx, resp.Identity, c.ID(), &resp.Diagnostics)
	}
}

func (r *cluster) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m clusterModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	id, snapshot, ok := r.refresh(ctx, m.ID, resp)
	if !ok {
		return
	}
	problems := spec.OfPool(snapshot.Status.Problems, "")
	tf.Warn(&resp.Diagnostics, id.Cluster, problems)
	m.Name, m.Health = types.StringValue(id.Cluster), types.StringValue(string(spec.SpecMissing))
	if stored := snapshot.Specs.Cluster.Spec; stored != nil {
		tf.Failed(&resp.Diagnostics, "Cannot read the cluster", m.refresh(ctx, stored))
		m.Health = health(stored.Meta, problems)
		if m.Health.ValueString() == healthy && snapshot.Status.Running && snapshot.Status.Revision != stored.Revision() {
			// An update stored this spec and was cut short before it restarted the head.
			m.Health = types.StringValue(unfinished)
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
}

func (r *cluster) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m clusterModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	id, c := r.resolve(m.ID, spec.KindCluster, &resp.Diagnostics)
	setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	stored, health := r.change(ctx, "update", c, tf.Timeout(m.Timeouts, "update", defaultUpdateTimeout), &resp.Diagnostics,
		r.withFiles(&m, c.Update))
	if stored {
		m.Health = health
		noteEngine(ctx, req.Config, m.Engine, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

func (r *cluster) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m clusterModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	_, c := r.resolve(m.ID, spec.KindCluster, &resp.Diagnostics)
	r.change(ctx, "delete", c, tf.Timeout(m.Timeouts, "delete", defaultDeleteTimeout), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return manage.Outcome{}, c.Destroy(ctx) })
}
