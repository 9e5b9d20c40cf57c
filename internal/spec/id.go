package spec

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Kind is the type of object that an id names.
type Kind string

// The kinds of stored spec.
const (
	KindCluster    Kind = "cluster"
	KindPool       Kind = "pool"
	KindAutoscaler Kind = "autoscaler"
)

// ID names one object on one backend. It holds no secret.
type ID struct {
	// Backend is a URL such as local:///home/ada/.local/state/dask.
	Backend string
	Kind    Kind
	Cluster string
	// Pool is set for a pool and for its autoscaler.
	Pool string
}

var idPattern = regexp.MustCompile(`^([a-z]+://.*?)/clusters/([^/]+)(?:/(pool|autoscaler)s/([^/]+))?/?$`)

// ParseID reads the form that String writes.
func ParseID(text string) (ID, error) {
	m := idPattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return ID{}, fmt.Errorf("%q is not an id; one looks like local:///STATE_DIR/clusters/NAME, "+
			"with /pools/NAME or /autoscalers/POOL after it for those", text)
	}
	backend, err := url.Parse(m[1])
	if err != nil {
		return ID{}, fmt.Errorf("%q is not an id: %w", text, err)
	}
	id := ID{Backend: backend.String(), Kind: KindCluster, Cluster: m[2]}
	if m[3] != "" {
		id.Kind, id.Pool = Kind(m[3]), m[4]
	}
	if err := id.Check(); err != nil {
		return ID{}, fmt.Errorf("%q is not an id: %w", text, err)
	}
	return id, nil
}

// Check applies the rule for names, which end up in file paths and labels.
func (id ID) Check() error {
	if err := CheckName(id.Cluster); err != nil || id.Kind == KindCluster {
		return err
	}
	return CheckName(id.Pool)
}

func (id ID) String() string {
	cluster := id.Backend + "/clusters/" + id.Cluster
	if id.Kind == KindCluster {
		return cluster
	}
	return fmt.Sprintf("%s/%ss/%s", cluster, id.Kind, id.Pool)
}

// Describe names the object in a message.
func (id ID) Describe() string {
	switch id.Kind {
	case KindPool:
		return fmt.Sprintf("pool %q of cluster %q", id.Pool, id.Cluster)
	case KindAutoscaler:
		return fmt.Sprintf("the autoscaler of pool %q of cluster %q", id.Pool, id.Cluster)
	default:
		return fmt.Sprintf("cluster %q", id.Cluster)
	}
}

// ClusterID is the id of the cluster that the object belongs to.
func (id ID) ClusterID() ID {
	return ID{Backend: id.Backend, Kind: KindCluster, Cluster: id.Cluster}
}

// PoolID is the id of a pool in the same cluster.
func (id ID) PoolID(pool string) ID {
	return ID{Backend: id.Backend, Kind: KindPool, Cluster: id.Cluster, Pool: pool}
}

// AutoscalerID is the id of the autoscaler of the pool that id names.
func (id ID) AutoscalerID() ID {
	id.Kind = KindAutoscaler
	return id
}
