//go:build linux

package kubernetes

import (
	"context"
	"fmt"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const nodePath = "/api/v1/nodes/" + sandbox.NodeName

// kubeletSysctls are machine-wide, and the kubelet would write them if they read otherwise.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// The last two settings keep a fullish disk from evicting pods or deleting images.
const kubeletConfigFormat = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: %[1]s
clusterDNS: [%[1]s]
clusterDomain: cluster.local
resolvConf: ""
authentication: {x509: {clientCAFile: %[2]s}}
tlsCertFile: %[3]s
tlsPrivateKeyFile: %[4]s
containerRuntimeEndpoint: unix://%[5]s
volumePluginDir: %[6]s
cgroupDriver: cgroupfs
oomScoreAdj: 0
failSwapOn: false
maxPods: 250
kubeAPIQPS: 500
kubeAPIBurst: 1000
eventRecordQPS: 500
eventBurst: 1000
registryPullQPS: 0
serializeImagePulls: false
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
`

func (c *cluster) prepareNode(ctx context.Context) error {
	for name, value := range kubeletSysctls {
		if err := sandbox.FakeFile("/proc/sys/"+name, value); err != nil {
			return err
		}
	}
	if err := fakeCores(); err != nil {
		return err
	}
	// In memory, an emptyDir would count against its pod's limit.
	if err := c.box.MountDisk("/var/lib/kubelet"); err != nil {
		return err
	}
	return prepareNetwork(ctx)
}

func (c *cluster) startKubelet(ctx context.Context) error {
	config := runPath("kubelet.yaml")
	err := sandbox.WriteFiles(map[string]string{config: fmt.Sprintf(kubeletConfigFormat, sandbox.NodeAddress,
		certificatePath(authority), certificatePath(kubelet), keyPath(kubelet), containerdSocket, runPath("volume-plugins"))})
	if err != nil {
		return err
	}
	if err := sandbox.Await(ctx, "containerd", sandbox.Accepts("unix", containerdSocket)); err != nil {
		return err
	}
	return c.box.StartDaemon(c.program(kubelet),
		"--config="+config, "--kubeconfig="+kubeconfigPath(kubelet), "--node-ip="+sandbox.NodeAddress)
}

func (c *cluster) awaitNode(ctx context.Context) error {
	return sandbox.Await(ctx, kubelet, func(ctx context.Context) error {
		var node struct {
			Status struct {
				Conditions []struct{ Type, Status, Message string }
			}
		}
		if err := c.api.get(ctx, nodePath, &node); err != nil {
			return err
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == "Ready" && condition.Status == "True" {
				return nil
			}
		}
		return fmt.Errorf("the node's conditions are %v", node.Status.Conditions)
	})
}

func (c *cluster) awaitNoTaints(ctx context.Context) error {
	return sandbox.Await(ctx, controllerManager, func(ctx context.Context) error {
		var node struct {
			Spec struct{ Taints []struct{ Key string } }
		}
		if err := c.api.get(ctx, nodePath, &node); err != nil || len(node.Spec.Taints) == 0 {
			return err
		}
		return fmt.Errorf("the node has the taints %v", node.Spec.Taints)
	})
}
