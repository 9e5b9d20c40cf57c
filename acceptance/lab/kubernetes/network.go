//go:build linux

package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	podRange          = "10.244.0.0/24"
	serviceRange      = "10.96.0.0/16"
	apiServiceAddress = "10.96.0.1"
	apiServiceName    = "kubernetes.default.svc.cluster.local"
	cniConfigDir      = sandbox.RunDir + "/cni"
)

const cniConfig = `{
  "cniVersion": "1.0.0",
  "name": "lab",
  "plugins": [{
    "type": "bridge",
    "bridge": "pods0",
    "isDefaultGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podRange + `"}]]}
  }]
}`

// The zeros leave the machine's connection tracking alone. Only iptables mode serves NodePorts on loopback.
const proxyConfigFormat = `apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: %s, qps: 500, burst: 1000}
mode: iptables
iptables: {minSyncPeriod: 100ms}
clusterCIDR: ` + podRange + `
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
`

// With one zone and no forwarding, other names are refused.
const corefileFormat = `cluster.local {
  bind ` + sandbox.NodeAddress + `
  errors
  kubernetes {
    kubeconfig %s default
    pods insecure
  }
}
`

func prepareNetwork(ctx context.Context) error {
	// These belong to the network namespace.
	for _, name := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte("1"), 0); err != nil {
			return err
		}
	}
	return errors.Join(
		sandbox.WriteFiles(map[string]string{
			cniConfigDir + "/lab.conflist": cniConfig,
			"/etc/resolv.conf":             "search svc.cluster.local cluster.local\nnameserver " + sandbox.NodeAddress + "\n",
		}),
		// With no route, a ClusterIP would be unreachable before kube-proxy's rules saw it.
		sandbox.IP(ctx, "route add "+serviceRange+" dev "+sandbox.NodeLink),
	)
}

func (c *cluster) startProxy(context.Context) error {
	config := runPath("kube-proxy.yaml")
	if err := sandbox.WriteFiles(map[string]string{config: fmt.Sprintf(proxyConfigFormat, kubeconfigPath(proxy))}); err != nil {
		return err
	}
	return c.box.StartDaemon(c.program(proxy), "--config="+config)
}

func (c *cluster) startDNS(context.Context) error {
	corefile := runPath("Corefile")
	if err := sandbox.WriteFiles(map[string]string{corefile: fmt.Sprintf(corefileFormat, kubeconfigPath(admin))}); err != nil {
		return err
	}
	return c.box.StartDaemon(c.program("coredns"), "-conf", corefile)
}

// awaitServices waits until the API server's own Service resolves and answers.
func (c *cluster) awaitServices(ctx context.Context) error {
	err := sandbox.Await(ctx, "coredns", func(ctx context.Context) error {
		_, err := (&net.Resolver{PreferGo: true}).LookupIP(ctx, "ip4", apiServiceName+".")
		return err
	})
	if err != nil {
		return err
	}
	return sandbox.Await(ctx, proxy, sandbox.Accepts("tcp", apiServiceAddress+":443"))
}
