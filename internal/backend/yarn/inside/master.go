package inside

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	attemptToken = "YARN_AM_RM_TOKEN"
	// patience outlasts a failover of the ResourceManager or the NameNode.
	patience = 2 * time.Minute
)

// Master is one attempt of a cluster's application master. It outlives the heads that it runs, one after another.
type Master struct {
	Container
	Brief staging.Brief

	application string
	dir         *staging.Dir
	protocol    *rpc.Master
	launcher    *launcher
}

// Register joins YARN, adopts the containers of earlier attempts, and heartbeats from then on.
// The context that it returns ends when YARN has given up on this attempt.
func Register(ctx context.Context) (_ context.Context, m *Master, err error) {
	m = &Master{}
	if m.Container, err = enter(ctx, &m.Brief); err != nil {
		return nil, nil, err
	}
	id, err := rpc.ParseContainerID(os.Getenv("CONTAINER_ID"))
	if err != nil {
		return nil, nil, err
	}
	schedulers, managers, err := findManagers()
	if err != nil {
		return nil, nil, fmt.Errorf("finding the ResourceManager through this node's %s: %w", hadoop.ConfVariable, err)
	}
	client, dir, err := m.connect(m.Brief.Access)
	if err != nil {
		return nil, nil, err
	}
	alias, attempt, _ := m.token(attemptToken)
	delete(m.credentials.Tokens, alias) // replicas get the others
	m.application, m.dir, m.protocol = id.Application(), dir, rpc.NewMaster(schedulers, attempt)

	var placements []staging.Placement
	if id.Attempt() > 1 {
		if err := persist(ctx, "HDFS", func() (err error) {
			placements, err = staging.Placed.Read(ctx, dir)
			return err
		}); err != nil {
			return nil, nil, err
		}
	} else if _, err := dir.Exists(ctx); err != nil && m.Unfit == nil {
		// The provider has just written there, so this is no outage to wait out.
		m.Unfit = spec.Problem{
			Code: spec.HeadDead, Mend: "See that the nodes can reach WebHDFS, and check any yarn.keytab.",
			Message: fmt.Sprintf("the master cannot read %s: %v", dir.Path, err),
		}
	}
	var registration rpc.Registration
	if err := persist(ctx, "The ResourceManager", func() (err error) {
		registration, err = m.register(ctx)
		return err
	}); err != nil {
		return nil, nil, fmt.Errorf("registering with the ResourceManager: %w", err)
	}
	if registration.Queue == "" {
		return nil, nil, errors.New("the ResourceManager's one answer to this attempt's registration was lost")
	}
	ctx, end := context.WithCancelCause(ctx)
	m.launcher = newLauncher(ctx, m, client.YARN(managers), newBook(registration, placements))
	go func() { end(m.launcher.heartbeat(ctx)) }()
	go m.launcher.savePlacements(ctx)
	return ctx, m, nil
}

// findManagers goes by the node's own settings, as every master does.
func findManagers() (schedulers, web []string, err error) {
	conf, err := hadoop.ReadConf(os.Getenv(hadoop.ConfVariable))
	if err != nil {
		return nil, nil, err
	}
	if schedulers, err = conf.Schedulers(); err == nil {
		web, err = conf.ResourceManagers()
	}
	return schedulers, web, err
}

func (m *Master) register(ctx context.Context) (rpc.Registration, error) {
	return m.protocol.Register(ctx, os.Getenv("NM_HOST"))
}

func persist(ctx context.Context, server string, call func() error) error {
	for began := time.Now(); ; {
		err := call()
		if _, final := errors.AsType[spec.Problem](err); final || err == nil || errors.Is(err, rpc.ErrAttemptGone) || time.Since(began) > patience {
			return err
		}
		// YARN may end the attempt first, and would say only that it timed out.
		fmt.Fprintln(os.Stderr, server, "does not answer:", err)
		if !wait.For(ctx, time.Second) {
			return err
		}
	}
}

// Launcher serves each of the master's heads.
func (m *Master) Launcher() backend.Launcher { return m.launcher }

// Finish ends the application for good, and with it all replicas. A failure is kept as its diagnostics.
func (m *Master) Finish(ctx context.Context, failure *spec.Problem) error {
	var diagnostics string
	if failure != nil {
		diagnostics = failure.Error()
	}
	m.launcher.finishing.Store(true)
	return persist(ctx, "The ResourceManager", func() error { return m.protocol.Finish(context.WithoutCancel(ctx), failure == nil, diagnostics) })
}

// Abandon removes the cluster's folder, unless it has become another application's.
func (m *Master) Abandon(ctx context.Context) error {
	appointment, err := staging.Appointed.Read(ctx, m.dir)
	if appointment.Application != m.application {
		return err
	}
	return m.dir.Remove(ctx)
}

// Outdated tells of the token's end while an apply can still come before it.
func (m *Master) Outdated() []spec.Problem {
	if m.Brief.RenewAt.IsZero() || time.Now().Before(m.Brief.RenewAt) {
		return nil
	}
	problem := m.tokenEnd(spec.HeadOutdated, "ends")
	problem.Since = m.Brief.RenewAt
	return []spec.Problem{problem.Rated(spec.Failure)}
}

func (m *Master) tokenEnd(code spec.Code, verb string) spec.Problem {
	return spec.Problem{
		Code: code, Mend: "Run terraform apply for a new application. To run for longer, set the cluster's yarn.keytab.",
		Message: fmt.Sprintf("the HDFS token of %s %s at %s, and the cluster with it", m.application, verb, m.Brief.Ends.UTC().Format(time.RFC3339)),
	}
}
