package datasources

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var _ datasource.DataSourceWithConfigure = (*workers)(nil)

// NewWorkers returns the data source dask_workers.
func NewWorkers() datasource.DataSource { return &workers{} }

type workers struct{ base }

type workersModel struct {
	ClusterID string         `tfsdk:"cluster_id"`
	Pool      *string        `tfsdk:"pool"`
	Workers   []workerModel  `tfsdk:"workers"`
	Problems  []problemModel `tfsdk:"problems"`
}

type workerModel struct {
	Name        string `tfsdk:"name"`
	Address     string `tfsdk:"address"`
	Host        string `tfsdk:"host"`
	Pool        string `tfsdk:"pool"`
	Replica     string `tfsdk:"replica"`
	Status      string `tfsdk:"status"`
	Threads     int    `tfsdk:"threads"`
	MemoryLimit int64  `tfsdk:"memory_limit_bytes"`
	MemoryUsed  int64  `tfsdk:"memory_used_bytes"`
}

func (*workers) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_workers"
}

func (*workers) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A row for each worker that is registered at the scheduler now. With the head dead it gives none, and a problem.",
		Attributes: attributes{
			"cluster_id": idAttribute(spec.KindCluster, "The `id` of the `dask_cluster`."),
			"pool": schema.StringAttribute{
				MarkdownDescription: "List only the workers of the pool with this name.", Optional: true,
				Validators: []validator.String{tf.Check(spec.CheckName)},
			},
			"problems": problemsAttribute,
			"workers": list("The workers, by name.", attributes{
				"name":               text("The worker's name, which it keeps when it is restarted."),
				"address":            text("Its Dask address."),
				"host":               text("The host in that address."),
				"pool":               text("Its pool."),
				"replica":            text("Its replica."),
				"status":             text("`running`, `paused` or `draining`."),
				"threads":            number("The tasks that it runs at once."),
				"memory_limit_bytes": number("Its memory limit."),
				"memory_used_bytes":  number("The memory of its process at its last heartbeat."),
			}),
		},
	}
}

func (d *workers) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	written, _, snapshot := d.observe(ctx, req.Config, "cluster_id", spec.KindCluster, &resp.Diagnostics)
	m := workersModel{ClusterID: written}
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("pool"), &m.Pool)...); resp.Diagnostics.HasError() {
		return
	}
	problems := snapshot.Status.Problems
	m.Workers = rows(snapshot.Status.WorkerList, func(w spec.WorkerStatus) workerModel { return workerModel(w) })
	if m.Pool != nil {
		problems = manage.PoolProblems(snapshot.Status, *m.Pool)
		m.Workers = slices.DeleteFunc(m.Workers, func(w workerModel) bool { return w.Pool != *m.Pool })
	}
	slices.SortFunc(m.Workers, func(a, b workerModel) int { return strings.Compare(a.Name, b.Name) })
	m.Problems = rows(problems, newProblemModel)
	resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
}
