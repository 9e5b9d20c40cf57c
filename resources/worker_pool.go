package resources

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var (
	_ resource.ResourceWithConfigure      = (*workerPool)(nil)
	_ resource.ResourceWithIdentity       = (*workerPool)(nil)
	_ resource.ResourceWithImportState    = (*workerPool)(nil)
	_ resource.ResourceWithModifyPlan     = (*workerPool)(nil)
	_ resource.ResourceWithValidateConfig = (*workerPool)(nil)
)

// deleteMargin is what a pool's delete gets by default beyond its drain_timeout.
const deleteMargin = 2 * time.Minute

// NewWorkerPool returns dask_worker_pool.
func NewWorkerPool() resource.Resource { return &workerPool{base{kind: spec.KindPool}} }

type workerPool struct{ base }

type workerPoolModel struct {
	ID                types.String  `tfsdk:"id"`
	ClusterID         types.String  `tfsdk:"cluster_id"`
	Name              types.String  `tfsdk:"name"`
	Replicas          types.Int64   `tfsdk:"replicas"`
	Cores             types.Float64 `tfsdk:"cores"`
	Memory            types.String  `tfsdk:"memory"`
	Processes         types.Int64   `tfsdk:"processes"`
	Threads           types.Int64   `tfsdk:"threads"`
	GPUs              types.Int64   `tfsdk:"gpus"`
	WorkerMemoryBytes types.Int64   `tfsdk:"worker_memory_bytes"`
	softwareModel
	Resources    types.Map    `tfsdk:"resources"`
	Exclusive    types.Bool   `tfsdk:"exclusive"`
	DrainTimeout types.String `tfsdk:"drain_timeout"`
	DeathTimeout types.String `tfsdk:"death_timeout"`
	StartTimeout types.String `tfsdk:"start_timeout"`
	WaitForReady types.Bool   `tfsdk:"wait_for_ready"`
	Kubernetes   types.Object `tfsdk:"kubernetes"`
	GKE          types.Object `tfsdk:"gke"`
	Batch        types.Object `tfsdk:"batch"`
	YARN         types.Object `tfsdk:"yarn"`
	JobScript    types.String `tfsdk:"job_script"`
	Health       types.String `tfsdk:"health"`
	Timeouts     types.Object `tfsdk:"timeouts"`
}

func (m *workerPoolModel) shape() spec.Shape {
	s := spec.Shape{Cores: m.Cores.ValueFloat64(), Memory: spec.Size(m.Memory.ValueString()), GPUs: int(m.GPUs.ValueInt64())}
	s.Processes = whole(m.Processes, spec.DefaultProcesses(s.Cores, s.GPUs))
	s.Threads = whole(m.Threads, spec.DefaultThreads(s.Cores, s.Processes))
	return s
}

func (m *workerPoolModel) spec() *spec.Pool {
	pool := &spec.Pool{
		Name: m.Name.ValueString(), Shape: m.shape(), Software: m.software(""),
		Resources: goMap(m.Resources, types.Float64.ValueFloat64), Exclusive: m.Exclusive.ValueBool(),
		DrainTimeout: text(m.DrainTimeout, spec.DefaultDrainTimeout), DeathTimeout: text(m.DeathTimeout, spec.DefaultDeathTimeout),
		StartTimeout: text(m.StartTimeout, spec.DefaultStartTimeout), WaitForReady: m.WaitForReady.ValueBool(),
		Image: m.Image.ValueString(), Kubernetes: tf.Decode[spec.KubernetesPool](m.Kubernetes), GKE: tf.Decode[spec.GKEPool](m.GKE),
		Batch: tf.Decode[spec.BatchPool](m.Batch), YARN: tf.Decode[spec.YARNPool](m.YARN),
	}
	if !m.Replicas.IsNull() {
		pool.Replicas = new(int(m.Replicas.ValueInt64()))
	}
	return pool
}

func (m *workerPoolModel) refresh(ctx context.Context, stored *spec.Pool) error {
	m.Name, m.Replicas = types.StringValue(stored.Name), types.Int64Null()
	if stored.Replicas != nil {
		m.Replicas = types.Int64Value(int64(*stored.Replicas))
	}
	m.Cores, m.Memory = types.Float64Value(stored.Cores), types.StringValue(string(stored.Memory))
	m.Processes, m.Threads = types.Int64Value(int64(stored.Processes)), types.Int64Value(int64(stored.Threads))
	m.GPUs, m.WorkerMemoryBytes = types.Int64Value(int64(stored.GPUs)), types.Int64Value(stored.WorkerMemory())
	m.softwareModel.refresh(stored.Software, stored.Image)
	m.Resources = refreshMap(m.Resources, stored.Resources, types.Float64.ValueFloat64, types.Float64Value)
	m.Exclusive, m.WaitForReady = types.BoolValue(stored.Exclusive), types.BoolValue(stored.WaitForReady)
	m.DrainTimeout = types.StringValue(string(stored.DrainTimeout))
	m.DeathTimeout = types.StringValue(string(stored.DeathTimeout))
	m.StartTimeout = types.StringValue(string(stored.StartTimeout))
	var kubernetesErr, gkeErr, batchErr, yarnErr error
	m.Kubernetes, kubernetesErr = tf.Refreshed(ctx, m.Kubernetes, stored.Kubernetes)
	m.GKE, gkeErr = tf.Refreshed(ctx, m.GKE, stored.GKE)
	m.Batch, batchErr = tf.Refreshed(ctx, m.Batch, stored.Batch)
	m.YARN, yarnErr = tf.Refreshed(ctx, m.YARN, stored.YARN)
	return errors.Join(kubernetesErr, gkeErr, batchErr, yarnErr)
}

func (*workerPool) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_worker_pool"
}

func (*workerPool) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Replicas of one shape, each of which runs one or more Dask workers. " +
			"A roll starts each new replica before it drains an old one, so it loses no task and no data.",
		Attributes: attributes{
			"id":         idAttribute(),
			"cluster_id": parentAttribute(spec.KindCluster, "The `id` of the `dask_cluster`."),
			"name":       nameAttribute("The pool's name, unique in its cluster."),
			"replicas": schema.Int64Attribute{
				MarkdownDescription: "How many replicas to run, up to 10,000. Leave it out when a `dask_autoscaler` sizes the pool. " +
					"With neither, the pool keeps the size that it has." + live,
				Optional: true,
			},
			"cores": schema.Float64Attribute{
				MarkdownDescription: "The cores of each replica. It may be a fraction." + rolls, Required: true,
			},
			"memory": schema.StringAttribute{
				MarkdownDescription: "The memory of each replica, split evenly between its workers, which need at least 128 MiB each. " +
					"`4GB` and `4G` are decimal, `4GiB` and `4Gi` binary." + rolls + " Respelling the same size does not.",
				Required: true,
			},
			"processes": schema.Int64Attribute{
				MarkdownDescription: "The workers in each replica. The default is one for each GPU. Without GPUs it is one for each core up to 4, " +
					"and above that the smallest divisor of `cores` that is no less than its square root, as in dask-jobqueue." + rolls,
				Optional: true, Computed: true,
			},
			"threads": schema.Int64Attribute{
				MarkdownDescription: "The tasks that each worker runs at once. The default is `cores / processes`, rounded down, at least 1." + rolls,
				Optional:            true, Computed: true,
			},
			"gpus": schema.Int64Attribute{
				MarkdownDescription: "The GPUs of each replica. Each worker sees only its own, and has them as the Dask resource `GPU`. Default `0`." + rolls,
				Optional:            true, Computed: true, Default: int64default.StaticInt64(0),
			},
			"worker_memory_bytes": schema.Int64Attribute{
				MarkdownDescription: "The memory limit of each worker.", Computed: true,
			},
			"resources": schema.MapAttribute{
				MarkdownDescription: "The Dask resources of each worker, by name." + rolls, Optional: true, ElementType: types.Float64Type,
			},
			"exclusive": schema.BoolAttribute{
				MarkdownDescription: "Take only tasks that ask for this pool's resources, or name its workers. Default `false`." + rolls,
				Optional:            true, Computed: true, Default: booldefault.StaticBool(false),
			},
			"python":     optionalText("The workers' interpreter, if not the cluster's. It must have the same Dask and minor version of Python." + rolls),
			"image":      optionalText("On Kubernetes and GKE, the workers' image, if not the cluster's. It must have the same Dask and minor version of Python." + rolls),
			"kubernetes": poolKubernetesAttribute(),
			"gke":        poolGKEAttribute(),
			"batch":      poolBatchAttribute(),
			"yarn":       poolYARNAttribute(),
			"job_script": schema.StringAttribute{
				MarkdownDescription: "On a batch system, the script of each job, as the plan shows it. The words in capitals stand for what the head fills in.", Computed: true,
			},
			"env":    optionalMap("Environment variables of the workers, over the cluster's." + rolls),
			"config": optionalMap("Dask's own settings for the workers, over the cluster's." + rolls),
			"drain_timeout": textAttribute("How long a replica that must go may take to finish its tasks and move its data.",
				spec.DefaultDrainTimeout, live),
			"death_timeout": textAttribute("How long a replica that cannot reach its head waits for it before it ends itself.",
				spec.DefaultDeathTimeout, live),
			"start_timeout": textAttribute("How long a replica that runs may take to register all its workers before it is replaced.",
				spec.DefaultStartTimeout, live),
			"wait_for_ready": schema.BoolAttribute{
				MarkdownDescription: "Whether apply waits for the pool's replicas, or for its autoscaler's minimum. Default `true`." + live,
				Optional:            true, Computed: true, Default: booldefault.StaticBool(true),
			},
			"health": healthAttribute("the pool is short of replicas because they fail, or its own node pool was changed"),
			"timeouts": timeoutsAttribute(map[string]string{
				"create": "How long to wait for replicas. If they are still on their way then, apply ends with a warning. Default `10m`.",
				"update": "How long to wait for a resize or a roll. If it is still going on then, apply ends with a warning. Default `30m`.",
				"delete": "How long to wait for the drain. The default is `drain_timeout` and two minutes.",
			}),
		},
	}
}

func (*workerPool) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config workerPoolModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); !resp.Diagnostics.HasError() {
		wanted := config.spec()
		reportFaults(req.Config, append(wanted.Validate(), kube.CheckPod(wanted.OnKubernetes(&spec.Cluster{}).Pod)...), &resp.Diagnostics)
	}
}

// ModifyPlan shows what the shape means, as far as its values are known.
func (r *workerPool) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan workerPoolModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	r.checkParent("cluster_id", plan.ClusterID, spec.KindCluster, &resp.Diagnostics)
	r.checkBackend(req.Config, config.spec(), &resp.Diagnostics)

	shape := config.shape()
	derived := func(value int64, inputsUnknown bool) types.Int64 {
		if inputsUnknown {
			return types.Int64Unknown()
		}
		return types.Int64Value(value)
	}
	if config.Processes.IsNull() {
		plan.Processes = derived(int64(shape.Processes), config.Cores.IsUnknown() || config.GPUs.IsUnknown())
	}
	if config.Threads.IsNull() {
		plan.Threads = derived(int64(shape.Threads), config.Cores.IsUnknown() || plan.Processes.IsUnknown())
	}
	plan.WorkerMemoryBytes = derived(shape.WorkerMemory(), config.Memory.IsUnknown() || plan.Processes.IsUnknown())
	// With no backend known yet, the framework has made it unknown if anything changes.
	if r.backend.Site != nil {
		plan.JobScript = r.jobScript(config.spec())
		if !plan.JobScript.IsNull() && unknownIn(req.Config, &resp.Diagnostics)("cores", "memory", "gpus", "batch") {
			plan.JobScript = types.StringUnknown()
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, &plan)...)
}

func (r *workerPool) jobScript(pool *spec.Pool) types.String {
	if dialect.All[r.scheme()] == nil {
		return types.StringNull()
	}
	return types.StringValue(jobscript.Preview(r.scheme(), pool))
}

func (r *workerPool) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m workerPoolModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	parent, c := r.resolve(m.ClusterID, spec.KindCluster, &resp.Diagnostics)
	stored, health := r.change(ctx, "create", c, tf.Timeout(m.Timeouts, "create", defaultCreateTimeout), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return c.CreatePool(ctx, m.spec()) })
	if stored {
		id := parent.PoolID(m.Name.ValueString())
		m.ID, m.Health = types.StringValue(id.String()), health
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
		setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	}
}

func (r *workerPool) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m workerPoolModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	id, snapshot, ok := r.refresh(ctx, m.ID, resp)
	if !ok {
		return
	}
	stored, problems := snapshot.Specs.Pools[id.Pool].Spec, spec.OfPool(snapshot.Status.Problems, id.Pool)
	tf.Warn(&resp.Diagnostics, id.Cluster, problems)
	tf.Failed(&resp.Diagnostics, "Cannot read the pool", m.refresh(ctx, stored))
	m.Health, m.JobScript = health(stored.Meta, problems), r.jobScript(stored)
	if m.ClusterID.IsNull() {
		m.ClusterID = types.StringValue(id.ClusterID().String())
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
}

func (r *workerPool) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m workerPoolModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	id, c := r.resolve(m.ID, spec.KindPool, &resp.Diagnostics)
	setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	stored, health := r.change(ctx, "update", c, tf.Timeout(m.Timeouts, "update", defaultUpdateTimeout), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return c.UpdatePool(ctx, m.spec()) })
	if stored {
		m.Health = health
		resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
	}
}

func (r *workerPool) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m workerPoolModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	id, c := r.resolve(m.ID, spec.KindPool, &resp.Diagnostics)
	r.change(ctx, "delete", c, tf.Timeout(m.Timeouts, "delete", m.spec().DrainTimeout.Value()+deleteMargin), &resp.Diagnostics,
		func(ctx context.Context) (manage.Outcome, error) { return c.DeletePool(ctx, id.Pool) })
}
