package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (s *site) OutsideAddress(ctx context.Context, cluster *spec.Cluster) (string, error) {
	c, err := s.connect(ctx, cluster.Name)
	if err != nil || cluster.OnKubernetes().Expose == nil {
		return "", err
	}
	service := &corev1.Service{}
	if err := c.Get(ctx, kube.Services, c.ObjectName(externalPart), service); err != nil && !errors.Is(err, backend.ErrNotFound) {
		return "", err
	}
	host, port := "", schedulerPort(cluster)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		host = cmp.Or(host, ingress.IP, ingress.Hostname)
	}
	if service.Spec.Type == corev1.ServiceTypeNodePort && len(service.Spec.Ports) > 0 {
		// Listing nodes takes a cluster-wide right. The head's own node is one that is up.
		_, pod, err := c.headPod(ctx)
		if err != nil {
			return "", err
		}
		if port = service.Spec.Ports[0].NodePort; pod != nil && kube.ContainerStatus(pod, kube.Head).Ready {
			host = pod.Status.HostIP
		}
	}
	if host == "" {
		return "", spec.Problem{Code: spec.AddressPending, Message: fmt.Sprintf("Service %s/%s has no address yet", c.Namespace, c.ObjectName(externalPart))}
	}
	return "tls://" + net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}
