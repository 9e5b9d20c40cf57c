// Package resources holds the provider's managed resources. A nested attribute
// has the JSON names of its struct in package spec, which is its model.
package resources

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

const (
	defaultCreateTimeout = 10 * time.Minute
	defaultUpdateTimeout = 30 * time.Minute
	defaultDeleteTimeout = 5 * time.Minute
)

// base is what the resources that have a stored spec do alike.
type base struct {
	kind    spec.Kind
	backend *tf.Backend
}

func (b *base) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	b.backend, _ = req.ProviderData.(*tf.Backend)
}

// refresh starts a Read. It returns false if the Read is over: the object is
// gone, its record is damaged, or the backend cannot be asked.
func (b *base) refresh(ctx context.Context, text types.String, resp *resource.ReadResponse) (spec.ID, manage.Snapshot, bool) {
	id, cluster, err := b.backend.Resolve(text.ValueString(), b.kind)
	// The framework wants an identity even of an object that is gone.
	setIdentity(ctx, resp.Identity, id, &resp.Diagnostics)
	if errors.Is(err, tf.ErrUnknownBackend) {
		resp.Diagnostics.AddWarning("Not refreshed", fmt.Sprintf("Drift in %s is not checked: %v.", id.Describe(), err))
		return id, manage.Snapshot{}, false
	}
	var snapshot manage.Snapshot
	if err == nil {
		snapshot, err = b.backend.Refresh(ctx, cluster)
	}
	if err == nil && snapshot.Specs.Find(id).Damage != nil {
		err = *snapshot.Specs.Find(id).Damage
	}
	if tf.Failed(&resp.Diagnostics, "Cannot read the "+string(b.kind), err) {
		return id, snapshot, false
	}
	// A cluster that lost only its own record still has its head, pools and data.
	if snapshot.Specs.Empty || b.kind != spec.KindCluster && snapshot.Specs.Find(id).Spec == nil {
		resp.State.RemoveResource(ctx)
		return id, snapshot, false
	}
	return id, snapshot, true
}

// resolve adds an error if an id is not of this backend, after which change does nothing.
func (b *base) resolve(text types.String, kind spec.Kind, diags *diag.Diagnostics) (spec.ID, manage.Cluster) {
	id, cluster, err := b.backend.Resolve(text.ValueString(), kind)
	tf.Failed(diags, "Cannot reach the "+string(kind), err)
	return id, cluster
}

// change runs an operation within its timeout, and shows how it went.
func (b *base) change(
	ctx context.Context, verb string, cluster manage.Cluster, timeout time.Duration, diags *diag.Diagnostics,
	operate func(context.Context) (manage.Outcome, error),
) (stored bool, health types.String) {
	if diags.HasError() {
		return false, health
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer b.backend.Changed(cluster)
	outcome, err := operate(ctx)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		err = fmt.Errorf("the %s timeout of %s passed; raise it in timeouts, or apply again: %w", verb, timeout, err)
	}
	tf.Warn(diags, cluster.Name, outcome.Warnings)
	if !tf.Failed(diags, fmt.Sprintf("Cannot %s the %s", verb, b.kind), err) {
		return outcome.Stored, types.StringValue(healthy)
	}
	if problem, ok := errors.AsType[spec.Problem](err); ok {
		return outcome.Stored, types.StringValue(string(problem.Code))
	}
	return outcome.Stored, types.StringValue(unfinished)
}
