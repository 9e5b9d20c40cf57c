package datasources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

var _ datasource.DataSourceWithConfigure = (*workerPool)(nil)

// NewWorkerPool returns the data source dask_worker_pool.
func NewWorkerPool() datasource.DataSource { return &workerPool{} }

type workerPool struct{ base }

type workerPoolModel struct {
	ID string `tfsdk:"id"`
	poolModel
	troubleModel
}

func (*workerPool) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_worker_pool"
}

func (*workerPool) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "What one pool has now, as the scheduler sees it. With the head dead it gives zeros and a problem.",
		Attributes: merge(poolAttributes, troubleAttributes, attributes{
			"id": idAttribute(spec.KindPool, "The `id` of the `dask_worker_pool`."),
		}),
	}
}

func (d *workerPool) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	written, id, snapshot := d.observe(ctx, req.Config, "id", spec.KindPool, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	status := snapshot.Status
	problems := manage.PoolProblems(status, id.Pool)
	if len(problems) == 0 && !snapshot.Specs.Pools[id.Pool].Exists() {
		problems = []spec.Problem{spec.Problem{Code: spec.SpecMissing, Pool: id.Pool, Message: manage.Missing(id).Error()}.Rated(spec.Failure)}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &workerPoolModel{
		ID: written, poolModel: newPoolModel(status.Pool(id.Pool)),
		troubleModel: newTroubleModel(problems, spec.OfPool(status.Incidents, id.Pool)),
	})...)
}
