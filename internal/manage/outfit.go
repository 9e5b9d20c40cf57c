package manage

import (
	"context"
	"errors"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// addressInterval suits a load balancer, which takes about a minute.
const addressInterval = 500 * time.Millisecond

// outfitter returns the site's, or one with nothing to do.
func (c Cluster) outfitter() backend.Outfitter {
	if outfitter, able := c.Site.(backend.Outfitter); able {
		return outfitter
	}
	return bare{}
}

type bare struct{}

func (bare) Outfit(context.Context, *spec.Cluster) error                   { return nil }
func (bare) OutfitPool(context.Context, string, *spec.Pool) error          { return nil }
func (bare) TidyPool(context.Context, string, *spec.Pool) error            { return nil }
func (bare) OutsideAddress(context.Context, *spec.Cluster) (string, error) { return "", nil }

func (bare) Inspect(context.Context, *spec.Cluster, []*spec.Pool) ([]spec.Problem, error) {
	return nil, nil
}

// awaitAddress waits for the address outside. If that is still to come when
// the time is up, the cluster works all the same, so it is only a warning.
func (c Cluster) awaitAddress(ctx context.Context, cluster *spec.Cluster) (warnings []spec.Problem, err error) {
	waiting := progress.For("the outside address of cluster %q", c.Name)
	defer waiting.End()
	for {
		_, err := c.outfitter().OutsideAddress(ctx, cluster)
		if problem, pending := errors.AsType[spec.Problem](err); pending {
			waiting.Note("%s", problem.Message)
			warnings = []spec.Problem{problem.Rated(spec.Waiting)}
		} else if ctx.Err() == nil {
			return nil, err
		}
		if !wait.For(ctx, addressInterval) {
			return warnings, nil
		}
	}
}
