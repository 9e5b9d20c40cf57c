package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	container "cloud.google.com/go/container/apiv1"
	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"
)

const (
	// callTimeout bounds a call with its retries. The client's own bounds lapse when a context has a deadline.
	callTimeout = 45 * time.Second
	// planAge is how long one reading of the cluster serves all the resources of a plan.
	planAge = 10 * time.Second
)

// api is the GKE API, and the tokens that both it and the cluster accept.
type api struct {
	*container.ClusterManagerClient
	tokens oauth2.TokenSource
}

func newAPI(config Config) (*api, error) {
	if config.Project == "" || config.Location == "" || config.Cluster == "" {
		return nil, errors.New("a GKE cluster needs a project, a location and a name; set project, location and cluster")
	}
	tokens, err := newTokens(config)
	if err != nil {
		return nil, err
	}
	// Given an HTTP client, the library looks for no credentials of its own.
	client, err := container.NewClusterManagerRESTClient(context.Background(), option.WithHTTPClient(authorized(tokens)),
		option.WithEndpoint(serviceURL("GOOGLE_CONTAINER_CUSTOM_ENDPOINT", "https://container.googleapis.com")))
	if err != nil {
		return nil, fmt.Errorf("making a GKE client: %w", err)
	}
	return &api{client, tokens}, nil
}

// serviceURL reads one of the Google provider's endpoint variables, which end in the API's version.
func serviceURL(variable, usual string) string {
	return strings.TrimSuffix(strings.TrimSuffix(cmp.Or(os.Getenv(variable), usual), "/"), "/v1")
}

// cluster returns the cluster with its node pools, as they were at most maxAge ago.
func (h *Host) cluster(ctx context.Context, maxAge time.Duration) (*containerpb.Cluster, error) {
	if err := h.reading.Take(ctx); err != nil {
		return nil, err
	}
	defer h.reading.Release()
	return h.read(ctx, maxAge)
}

// read is cluster for a caller that holds h.reading.
func (h *Host) read(ctx context.Context, maxAge time.Duration) (_ *containerpb.Cluster, err error) {
	if h.lastRead != nil && time.Since(h.lastReadAt) < maxAge {
		return h.lastRead, nil
	}
	if h.api == nil {
		if h.api, err = newAPI(h.config); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h.lastRead, err = h.api.GetCluster(ctx, &containerpb.GetClusterRequest{Name: h.config.clusterPath()})
	h.lastReadAt = time.Now()
	switch {
	case httpStatus(err) == http.StatusNotFound:
		// Not wrapped, so that no caller takes it for the deletion of something of ours.
		return nil, fmt.Errorf("GKE has no cluster %q in location %q of project %q; check the three names (a zonal cluster's "+
			"location is its zone). If the cluster is gone for good, remove its Dask resources with terraform state rm",
			h.config.Cluster, h.config.Location, h.config.Project)
	case err != nil:
		return nil, fmt.Errorf("reading the GKE cluster %s: %w", h.config.clusterPath(), explain(err))
	}
	return h.lastRead, nil
}
