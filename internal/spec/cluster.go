package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"time"
)

// Defaults of a cluster.
const (
	DefaultPython                       = "python3"
	DefaultCertificateLifetime Duration = "24h"
	// DefaultHeadMemory is for a head that has a pod, a job or a container of its own.
	DefaultHeadMemory Size = "2GiB"
	minHeadMemory          = 256 << 20
)

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

// Cluster is the stored spec of a head.
type Cluster struct {
	Meta
	Name string `json:"name"`
	Software
	Engine              string   `json:"engine"`
	SchedulerPort       int      `json:"scheduler_port,omitempty"`
	CAVersion           int      `json:"ca_version"`
	CertificateLifetime Duration `json:"certificate_lifetime"`
	RuntimeVersion      string   `json:"runtime_version"`

	Image      string             `json:"image,omitempty"`
	Kubernetes *KubernetesCluster `json:"kubernetes,omitempty"`
	Batch      *BatchCluster      `json:"batch,omitempty"`
	YARN       *YARNCluster       `json:"yarn,omitempty"`
	// FilesDigest stands for the names and contents of the Shipments.
	FilesDigest string `json:"files_digest,omitempty"`
}

// Validate lists all that is wrong with the spec.
func (c *Cluster) Validate() []Fault {
	var f faults
	f.check("name", CheckName(c.Name))
	if c.Python == "" {
		f.check("python", fmt.Errorf("it is empty; name an interpreter, or leave it out for %q", DefaultPython))
	}
	c.validate(&f)
	if c.Engine != EnginePython && c.Engine != EngineGo {
		f.check("engine", fmt.Errorf("this release has no engine %q; use %q or %q", c.Engine, EnginePython, EngineGo))
	}
	f.check("scheduler_port", checkRange(c.SchedulerPort, 0, 65535))
	f.check("certificate_lifetime", checkDuration(c.CertificateLifetime, 15*time.Second))
	if !versionPattern.MatchString(c.RuntimeVersion) {
		f.check("runtime_version", fmt.Errorf(`%q is not a version; write it like "0.1.0", or leave it out`, c.RuntimeVersion))
	}
	f.check("image", checkImage(c.Image))
	if c.Kubernetes != nil {
		c.Kubernetes.validate(&f)
	}
	if c.Batch != nil {
		c.Batch.validate(&f)
	}
	if c.YARN != nil {
		c.validateYARN(&f)
	}
	return f
}

func checkHeadMemory(memory Size) error {
	bytes, err := cmp.Or(memory, DefaultHeadMemory).Parse()
	if err == nil && bytes < minHeadMemory {
		return fmt.Errorf(`%q is too little for a scheduler; use at least "256MiB"`, string(memory))
	}
	return err
}

// Revision changes when the head must restart to follow the spec.
func (c *Cluster) Revision() string {
	parts := []any{c.Over(Software{}), c.Engine, c.SchedulerPort, c.CAVersion, c.RuntimeVersion}
	if k := c.OnKubernetes(); c.Image != "" {
		parts = append(parts, c.Image, k.meaning(), k.HeadCores, k.HeadMemory.Bytes())
	}
	if batch := c.OnBatch(); Digest(batch) != Digest(new(Cluster).OnBatch()) {
		parts = append(parts, batch)
	}
	if c.FilesDigest != "" || Digest(c.OnYARN()) != Digest(new(Cluster).OnYARN()) {
		parts = append(parts, c.ApplicationRevision())
	}
	return Digest(parts...)
}
