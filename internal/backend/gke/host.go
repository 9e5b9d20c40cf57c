// Package gke reaches a GKE cluster and gives pools node pools of their own.
package gke

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Config names a cluster and says how to reach it.
type Config struct {
	Project, Location, Cluster, Endpoint, Credentials, AccessToken, ImpersonateServiceAccount string
}

// Host is one GKE cluster.
type Host struct{ config Config }

// New does no I/O.
func New(config Config) *Host { return &Host{config: config} }

// Connect implements cloud.Host.
func (*Host) Connect(context.Context) (*cloud.Connection, error) { return nil, errors.ErrUnsupported }

// Ensure implements cloud.NodePools.
func (*Host) Ensure(context.Context, string, string, *spec.Pool) error { return errors.ErrUnsupported }

// Drift implements cloud.NodePools.
func (*Host) Drift(context.Context, string, string, []*spec.Pool) ([]spec.Problem, error) {
	return nil, errors.ErrUnsupported
}

// Remove implements cloud.NodePools.
func (*Host) Remove(context.Context, string, string) error { return errors.ErrUnsupported }
