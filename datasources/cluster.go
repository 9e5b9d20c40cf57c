package datasources

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

var _ datasource.DataSourceWithConfigure = (*cluster)(nil)

const defaultWorkersTimeout = 10 * time.Minute

// NewCluster returns the data source dask_cluster.
func NewCluster() datasource.DataSource { return &cluster{} }

type cluster struct{ base }

type clusterModel struct {
	ID             types.String `tfsdk:"id"`
	Name           types.String `tfsdk:"name"`
	WaitForWorkers types.Int64  `tfsdk:"wait_for_workers"`
	Timeouts       types.Object `tfsdk:"timeouts"`

	Running bool   `tfsdk:"running"`
	Address string `tfsdk:"address"`
	capacityModel
	PythonVersion string      `tfsdk:"python_version"`
	DaskVersion   string      `tfsdk:"dask_version"`
	Pools         []poolModel `tfsdk:"pools"`
	troubleModel
}

func (*cluster) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (*cluster) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "What a cluster has now, as its scheduler sees it. With the head dead it gives zeros and a problem.",
		Attributes: merge(capacityAttributes, troubleAttributes, attributes{
			"id": schema.StringAttribute{
				MarkdownDescription: "The `id` of the `dask_cluster`. Give this or `name`.", Optional: true, Computed: true,
				Validators: []validator.String{tf.IDOf(spec.KindCluster), stringvalidator.ExactlyOneOf(path.MatchRoot("name"))},
			},
			"name": schema.StringAttribute{
				MarkdownDescription: "The name of a cluster on the provider's backend.", Optional: true, Computed: true,
				Validators: []validator.String{tf.Check(spec.CheckName)},
			},
			"wait_for_workers": schema.Int64Attribute{
				MarkdownDescription: "Wait until this many workers are registered. The wait ends with a warning at the timeout, " +
					"or as soon as no more are on their way.",
				Optional: true, Validators: []validator.Int64{int64validator.AtLeast(0)},
			},
			"timeouts": schema.SingleNestedAttribute{
				MarkdownDescription: "How long the read may wait.", Optional: true,
				Attributes: attributes{"read": schema.StringAttribute{
					MarkdownDescription: "How long to wait for `wait_for_workers`. Default `10m`.", Optional: true,
					Validators: []validator.String{tf.Duration},
				}},
			},
			"running":        schema.BoolAttribute{MarkdownDescription: "Whether the head runs.", Computed: true},
			"address":        text("The scheduler's address, or empty with the head dead. A client also needs `dask_credentials`."),
			"python_version": text("The version of the scheduler's Python."),
			"dask_version":   text("The version of the scheduler's Dask."),
			"pools":          list("The pools, by name.", poolAttributes),
		}),
	}
}

func (d *cluster) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m clusterModel
	for name, target := range map[string]any{"id": &m.ID, "name": &m.Name, "wait_for_workers": &m.WaitForWorkers, "timeouts": &m.Timeouts} {
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(name), target)...)
	}
	c, status, err := d.find(ctx, &m)
	if err == nil && status.Running && status.Workers < int(m.WaitForWorkers.ValueInt64()) {
		status, err = awaitWorkers(ctx, c, &m, &resp.Diagnostics)
	}
	if tf.Failed(&resp.Diagnostics, "Cannot read the cluster", err) {
		return
	}
	m.Name = types.StringValue(c.Name)
	m.Running, m.Address, m.capacityModel = status.Running, status.Address, capacityModel(status.Capacity)
	m.PythonVersion, m.DaskVersion = status.Versions.Python, status.Versions.Dask
	m.Pools, m.troubleModel = rows(status.Pools, newPoolModel), newTroubleModel(status.Problems, status.Incidents)
	resp.Diagnostics.Append(resp.State.Set(ctx, &m)...)
}

func (d *cluster) find(ctx context.Context, m *clusterModel) (c manage.Cluster, status *spec.Status, err error) {
	byName := m.ID.IsNull()
	if byName {
		c, err = d.backend.Cluster(m.Name.ValueString())
	} else {
		_, c, err = d.backend.Resolve(m.ID.ValueString(), spec.KindCluster)
	}
	if err != nil {
		return c, nil, err
	}
	snapshot, err := d.backend.Observe(ctx, c)
	if err == nil && byName {
		// An id once named a cluster, but a name may be a typing error.
		if m.ID = types.StringValue(c.ID().String()); snapshot.Specs.Empty {
			err = manage.Missing(c.ID())
		}
	}
	return c, snapshot.Status, err
}

func awaitWorkers(ctx context.Context, c manage.Cluster, m *clusterModel, diags *diag.Diagnostics) (*spec.Status, error) {
	wanted := int(m.WaitForWorkers.ValueInt64())
	waiting, cancel := context.WithTimeout(ctx, tf.Timeout(m.Timeouts, "read", defaultWorkersTimeout))
	defer cancel()
	status, err := c.Await(waiting, fmt.Sprintf("%s in cluster %q", spec.Count(wanted, "worker"), c.Name), "", func(status *spec.Status) bool {
		return status.Workers >= wanted || !slices.ContainsFunc(status.Pools, func(pool spec.PoolStatus) bool {
			return pool.Ready < pool.Desired && spec.FirstFailure(spec.OfPool(status.Problems, pool.Name)) == nil
		})
	})
	if err != nil && waiting.Err() != nil {
		status, err = c.Status(ctx)
	}
	if err == nil && status.Workers < wanted {
		detail := "No pool is to have more replicas than it has."
		for _, problem := range status.Problems {
			detail = problem.Error()
		}
		diags.AddAttributeWarning(path.Root("wait_for_workers"),
			fmt.Sprintf("Dask cluster %q has %d of the %d workers waited for", c.Name, status.Workers, wanted), detail)
	}
	return status, err
}
