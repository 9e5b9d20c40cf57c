// Package gke reaches a GKE cluster and gives pools node pools of their own.
package gke

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// Config names a cluster and says how to reach it. Only the first three are
// required; environment variables stand in for the rest.
type Config struct {
	Project, Location, Cluster string
	// Endpoint is "dns", "public" or "private". Empty means the first of them that is on.
	Endpoint string
	// Credentials is a key's JSON or a path to it.
	Credentials               string
	AccessToken               string
	ImpersonateServiceAccount string
}

// Host is one GKE cluster. It is safe for concurrent use.
type Host struct {
	config     Config
	firstPause time.Duration

	// changing is held from the start to the end of each operation of ours.
	changing wait.Turn

	// reading guards the rest, and keeps an older answer from replacing a newer.
	reading    wait.Turn
	api        *api // set by the first read, and the same from then on
	lastRead   *containerpb.Cluster
	lastReadAt time.Time
	connection *cloud.Connection
}

var (
	_ cloud.Host      = (*Host)(nil)
	_ cloud.NodePools = (*Host)(nil)
)

// New does no I/O.
func New(config Config) *Host {
	return &Host{
		config:     config.withEnvironment(),
		firstPause: 250 * time.Millisecond,
		changing:   wait.NewTurn(),
		reading:    wait.NewTurn(),
	}
}

// withEnvironment follows the Google provider, where either credential setting hides the variables of both.
func (c Config) withEnvironment() Config {
	c.Endpoint = cmp.Or(c.Endpoint, os.Getenv("DASK_GKE_ENDPOINT"))
	c.ImpersonateServiceAccount = cmp.Or(c.ImpersonateServiceAccount, os.Getenv("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"))
	if c.Credentials == "" && c.AccessToken == "" {
		c.AccessToken = os.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN")
		c.Credentials = cmp.Or(os.Getenv("GOOGLE_CREDENTIALS"), os.Getenv("GOOGLE_CLOUD_KEYFILE_JSON"), os.Getenv("GCLOUD_KEYFILE_JSON"))
	}
	return c
}

func (c Config) locationPath() string {
	return fmt.Sprintf("projects/%s/locations/%s", c.Project, c.Location)
}

func (c Config) clusterPath() string { return c.locationPath() + "/clusters/" + c.Cluster }

func (c Config) nodePoolPath(name string) string { return c.clusterPath() + "/nodePools/" + name }
