package kubernetes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The last words of the names of fixtures, beside those in package kube.
const (
	externalPart = "external"
	planPart     = "plan"
	connectPart  = "connect"
)

// exposeLabel holds the type of the external Service.
const exposeLabel = kube.Prefix + "expose"

// fixture is an object that a cluster's spec calls for, apart from its head and records.
type fixture struct {
	kind      kube.Kind
	namespace string
	object    metav1.Object
}

// fixtures lists them all. anchor is nil when they are only to be compared.
func (c connected) fixtures(cluster *spec.Cluster, anchor metav1.Object) []fixture {
	settings := cluster.OnKubernetes()
	meta := func(part string) metav1.ObjectMeta { return c.Meta(c.ObjectName(part), part, kube.ConfigMaps, anchor) }
	worker := &corev1.ServiceAccount{TypeMeta: kube.ServiceAccounts.TypeMeta(), ObjectMeta: meta(kube.Worker)}
	worker.Annotations = settings.ServiceAccountAnnotations

	inner := c.service(meta(kube.Head), cluster)
	inner.Spec.Ports = append(inner.Spec.Ports, servicePort(controlPortName, kube.ControlPort))

	fixtures := []fixture{
		{kube.ServiceAccounts, c.Namespace, worker},
		{kube.Services, c.Namespace, inner},
		{kube.Roles, c.Namespace, role(meta(kube.Head), c.headRules())},
		{kube.RoleBindings, c.Namespace, c.bindHead(meta(kube.Head), cluster)},
		{kube.Roles, c.Namespace, role(meta(planPart), c.planRules())},
		{kube.Roles, c.Namespace, role(meta(connectPart), c.connectRules())},
	}
	if settings.ServiceAccount == "" {
		fixtures = append(fixtures, fixture{
			kube.ServiceAccounts, c.Namespace, &corev1.ServiceAccount{TypeMeta: kube.ServiceAccounts.TypeMeta(), ObjectMeta: meta(kube.Head)},
		})
	}
	if settings.Expose != nil {
		fixtures = append(fixtures, fixture{kube.Services, c.Namespace, expose(c.service(meta(externalPart), cluster), settings.Expose)})
	}
	for _, namespace := range c.clientNamespaces(cluster) {
		fixtures = append(fixtures, c.clientFixtures(namespace, cluster)...)
	}
	return fixtures
}

func (c connected) clientNamespaces(cluster *spec.Cluster) []string {
	namespaces := slices.Compact(slices.Sorted(slices.Values(cluster.OnKubernetes().ClientNamespaces)))
	return slices.DeleteFunc(namespaces, func(namespace string) bool { return namespace == c.Namespace })
}

// clientFixtures let the head fill one Secret in another namespace, and do nothing else there.
func (c connected) clientFixtures(namespace string, cluster *spec.Cluster) []fixture {
	meta := func() metav1.ObjectMeta {
		return c.Meta(c.ObjectName(backend.AccessSecret), backend.AccessSecret, kube.ConfigMaps, nil)
	}
	return []fixture{
		{kube.Secrets, namespace, &corev1.Secret{TypeMeta: kube.Secrets.TypeMeta(), ObjectMeta: meta()}},
		{kube.Roles, namespace, role(meta(), []rbacv1.PolicyRule{allow("", "secrets", "get update", meta().Name)})},
		{kube.RoleBindings, namespace, c.bindHead(meta(), cluster)},
	}
}

func schedulerPort(cluster *spec.Cluster) int32 {
	return int32(cmp.Or(cluster.SchedulerPort, kube.SchedulerPort))
}

func servicePort(name string, port int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(port)}
}

func (c connected) headSelector() map[string]string {
	return map[string]string{kube.ClusterLabel: c.Name, kube.PartLabel: kube.Head}
}

func (c connected) service(meta metav1.ObjectMeta, cluster *spec.Cluster) *corev1.Service {
	return &corev1.Service{TypeMeta: kube.Services.TypeMeta(), ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Selector: c.headSelector(),
		Ports: []corev1.ServicePort{servicePort(kube.SchedulerContainer, schedulerPort(cluster))},
	}}
}

// internalAnnotations has each cloud's word for "internal": with none that it knows, a load balancer is public.
var internalAnnotations = map[string]string{
	"networking.gke.io/load-balancer-type":                         "Internal",
	"networking.gke.io/internal-load-balancer-allow-global-access": "true",
	"service.beta.kubernetes.io/aws-load-balancer-internal":        "true",
	"service.beta.kubernetes.io/aws-load-balancer-scheme":          "internal",
	"service.beta.kubernetes.io/azure-load-balancer-internal":      "true",
}

// privateRanges keep a load balancer internal on a cloud that knows none of those words.
var privateRanges = []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"}

// expose opens the scheduler alone. The control API stays inside.
func expose(service *corev1.Service, settings *spec.Expose) *corev1.Service {
	service.Annotations, service.Labels[exposeLabel] = settings.Annotations, settings.Type
	service.Spec.Type, service.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeLoadBalancer, settings.SourceRanges
	switch settings.Type {
	case spec.NodePort:
		service.Spec.Type = corev1.ServiceTypeNodePort
	case spec.InternalLoadBalancer:
		service.Annotations = kube.Merge(internalAnnotations, settings.Annotations)
		if len(settings.SourceRanges) == 0 {
			service.Spec.LoadBalancerSourceRanges = privateRanges
		}
	}
	return service
}
