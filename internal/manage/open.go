package manage

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes"
	"github.com/daskform/terraform-provider-dask/internal/backend/local"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Open returns the backend that a URL names. It uses the user's usual
// credentials, and makes no call to the backend.
func Open(backendURL string) (backend.Site, error) {
	parsed, err := url.Parse(backendURL)
	if err != nil {
		return nil, err
	}
	switch parsed.Scheme {
	case spec.Local:
		return local.Open(parsed)
	case spec.Kubernetes:
		return kubernetes.Open(parsed)
	case spec.YARN:
		return yarn.Open(parsed)
	case spec.GKE:
		config, namespace, err := parseGKE(parsed)
		if err != nil {
			return nil, err
		}
		return OpenGKE(config, namespace)
	}
	if dialect.All[parsed.Scheme] == nil {
		return nil, fmt.Errorf("this release has no backend %q", parsed.Scheme)
	}
	return batch.Open(parsed)
}

// OpenGKE returns the Kubernetes backend in a namespace of a GKE cluster.
func OpenGKE(config gke.Config, namespace string) (backend.Site, error) {
	// The project is in the path because one that a domain owns has a colon.
	base := url.URL{Scheme: spec.GKE, Path: fmt.Sprintf("/%s/%s/%s", config.Project, config.Location, config.Cluster)}
	return kubernetes.New(base, namespace, gke.New(config))
}

func parseGKE(backendURL *url.URL) (config gke.Config, namespace string, err error) {
	parts := strings.Split(backendURL.Path, "/")
	if backendURL.Host != "" || len(parts) != 6 || parts[4] != "namespaces" {
		return config, "", errors.New("a GKE id starts with gke:///PROJECT/LOCATION/CLUSTER/namespaces/NAMESPACE")
	}
	return gke.Config{Project: parts[1], Location: parts[2], Cluster: parts[3]}, parts[5], nil
}
