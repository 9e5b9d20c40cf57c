package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Defaults on Kubernetes.
const (
	DefaultHeadCores   = 0.5
	DefaultGPUResource = "nvidia.com/gpu"
)

// The ways to reach a scheduler from outside, beside the tunnel.
const (
	InternalLoadBalancer = "internal_load_balancer"
	LoadBalancer         = "load_balancer"
	NodePort             = "node_port"
)

// Pod is what users may set on the pod of a head or of a replica.
type Pod struct {
	ServiceAccount   string            `json:"service_account,omitempty"`
	NodeSelector     map[string]string `json:"node_selector,omitempty"`
	Tolerations      []Toleration      `json:"tolerations,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Annotations      map[string]string `json:"annotations,omitempty"`
	Volumes          []Volume          `json:"volumes,omitempty"`
	EnvFromSecrets   []string          `json:"env_from_secrets,omitempty"`
	ImagePullSecrets []string          `json:"image_pull_secrets,omitempty"`
	// Patch is a strategic merge patch of the whole pod, in YAML or JSON.
	Patch string `json:"pod_patch,omitempty"`
}

// Toleration is Kubernetes' own.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// Volume mounts one of a Secret, a ConfigMap and a claim, or with none an empty folder.
type Volume struct {
	MountPath string `json:"mount_path"`
	Secret    string `json:"secret,omitempty"`
	ConfigMap string `json:"config_map,omitempty"`
	Claim     string `json:"claim,omitempty"`
	SubPath   string `json:"sub_path,omitempty"`
	ReadOnly  bool   `json:"read_only,omitempty"`
}

// KubernetesCluster is a cluster's settings on Kubernetes.
type KubernetesCluster struct {
	Pod
	HeadCores  float64 `json:"head_cores,omitempty"`
	HeadMemory Size    `json:"head_memory,omitempty"`

	// A change to these restarts nothing.
	ServiceAccountAnnotations map[string]string `json:"service_account_annotations,omitempty"`
	Expose                    *Expose           `json:"expose,omitempty"`
	ClientNamespaces          []string          `json:"client_namespaces,omitempty"`
}

// Expose gives the scheduler an address outside the Kubernetes cluster.
type Expose struct {
	Type         string            `json:"type"`
	SourceRanges []string          `json:"source_ranges,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
}

// KubernetesPool is a pool's settings on Kubernetes.
type KubernetesPool struct {
	Pod
	GPUResource string `json:"gpu_resource,omitempty"`
}

// OnKubernetes returns the cluster's settings, with defaults filled in.
func (c *Cluster) OnKubernetes() KubernetesCluster {
	k := *cmp.Or(c.Kubernetes, &KubernetesCluster{})
	k.HeadCores, k.HeadMemory = cmp.Or(k.HeadCores, DefaultHeadCores), cmp.Or(k.HeadMemory, DefaultHeadMemory)
	return k
}

// OnKubernetes returns the pool's settings. Its pods run the cluster's code on
// the cluster's data, so they get its secrets and volumes too, but not its placement.
func (p *Pool) OnKubernetes(cluster *Cluster) KubernetesPool {
	k, base := *cmp.Or(p.Kubernetes, &KubernetesPool{}), cluster.OnKubernetes()
	k.GPUResource = cmp.Or(k.GPUResource, DefaultGPUResource)
	k.EnvFromSecrets = slices.Concat(base.EnvFromSecrets, k.EnvFromSecrets)
	k.ImagePullSecrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(base.ImagePullSecrets, k.ImagePullSecrets))))
	inherited := slices.DeleteFunc(slices.Clone(base.Volumes), func(v Volume) bool {
		return slices.ContainsFunc(k.Volumes, func(own Volume) bool { return path.Clean(own.MountPath) == path.Clean(v.MountPath) })
	})
	k.Volumes = slices.Concat(inherited, k.Volumes)
	return k
}

// meaning leaves out how a patch is spelled.
func (p Pod) meaning() Pod {
	var patch any
	if yaml.Unmarshal([]byte(p.Patch), &patch) == nil {
		p.Patch = fmt.Sprintf("%#v", patch)
	}
	return p
}

func (p Pod) validate(f *faults) {
	for _, t := range p.Tolerations {
		switch {
		case !slices.Contains([]string{"", "Equal", "Exists"}, t.Operator):
			f.check("kubernetes.tolerations", fmt.Errorf(`%q is not an operator; use "Equal" or "Exists"`, t.Operator))
		case !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect):
			f.check("kubernetes.tolerations", fmt.Errorf(`%q is not an effect; use "NoSchedule", "PreferNoSchedule" or "NoExecute"`, t.Effect))
		}
	}
	mounted := map[string]bool{}
	for _, v := range p.Volumes {
		sources := slices.DeleteFunc([]string{v.Secret, v.ConfigMap, v.Claim}, func(name string) bool { return name == "" })
		switch {
		case !path.IsAbs(v.MountPath):
			f.check("kubernetes.volumes", fmt.Errorf("mount_path %q is not a whole path; start it with a slash", v.MountPath))
		case mounted[path.Clean(v.MountPath)]:
			f.check("kubernetes.volumes", fmt.Errorf("two volumes are mounted at %s; keep one", v.MountPath))
		case len(sources) > 1:
			f.check("kubernetes.volumes", fmt.Errorf("the volume at %s has several sources; set one of secret, config_map and claim", v.MountPath))
		}
		mounted[path.Clean(v.MountPath)] = true
	}
}

func (k *KubernetesCluster) validate(f *faults) {
	k.Pod.validate(f)
	f.check("kubernetes.head_cores", checkRange(k.HeadCores, 0, maxCores))
	f.check("kubernetes.head_memory", checkHeadMemory(k.HeadMemory))
	if k.Expose != nil {
		f.check("kubernetes.expose", k.Expose.check())
	}
}

func (e *Expose) check() error {
	for _, text := range e.SourceRanges {
		if _, err := netip.ParsePrefix(text); err != nil {
			return fmt.Errorf(`%q is not a range of addresses; write it like "203.0.113.0/24", or "203.0.113.7/32" for one`, text)
		}
	}
	switch e.Type {
	case LoadBalancer:
		if len(e.SourceRanges) == 0 {
			return errors.New("a public load balancer needs source_ranges; list the addresses that may connect")
		}
	case NodePort:
		if len(e.SourceRanges) > 0 {
			return errors.New("a node port cannot keep to source_ranges; leave them out, and use a firewall rule")
		}
	case InternalLoadBalancer:
	default:
		return fmt.Errorf("%q is not a type; use %q, %q or %q", e.Type, InternalLoadBalancer, NodePort, LoadBalancer)
	}
	return nil
}
