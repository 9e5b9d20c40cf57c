//go:build linux

package kubernetes

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	etcdURL  = "http://127.0.0.1:2379"
	auditLog = sandbox.LogDir + "/audit.jsonl"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  userGroups: ["system:serviceaccounts:kube-system"]
- level: Metadata
  userGroups: ["system:serviceaccounts"]
`

func (c *cluster) startAPIServer(ctx context.Context) error {
	policy := runPath("audit-policy.yaml")
	if err := sandbox.WriteFiles(map[string]string{policy: auditPolicy}); err != nil {
		return err
	}
	err := c.box.StartDaemon(c.program("etcd"),
		"--data-dir="+runPath("etcd"),
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls=http://127.0.0.1:2380",
		// A lone member still waits for an election.
		"--heartbeat-interval=20",
		"--election-timeout=100",
	)
	if err != nil {
		return err
	}
	// The API server backs off for a second if its first try fails.
	if err := sandbox.Await(ctx, "etcd", sandbox.Accepts("tcp", "127.0.0.1:2379")); err != nil {
		return err
	}
	return c.box.StartDaemon(c.program(apiServer),
		"--etcd-servers="+etcdURL,
		"--advertise-address="+sandbox.NodeAddress,
		"--service-cluster-ip-range="+serviceRange,
		"--authorization-mode=Node,RBAC",
		"--allow-privileged",
		"--client-ca-file="+certificatePath(authority),
		"--tls-cert-file="+certificatePath(apiServer),
		"--tls-private-key-file="+keyPath(apiServer),
		"--service-account-issuer=https://"+apiServiceName,
		"--service-account-key-file="+keyPath(tokenSigner),
		"--service-account-signing-key-file="+keyPath(tokenSigner),
		"--kubelet-client-certificate="+certificatePath(admin),
		"--kubelet-client-key="+keyPath(admin),
		"--kubelet-preferred-address-types=InternalIP",
		"--audit-policy-file="+policy,
		"--audit-log-path="+auditLog,
		// In megabytes: the file must not be rotated under a test that reads it.
		"--audit-log-maxsize=100000",
	)
}

func (c *cluster) awaitAPIServer(ctx context.Context) error {
	return sandbox.Await(ctx, apiServer, c.api.has("/readyz"))
}

func (c *cluster) startControllers(context.Context) error {
	start := func(name string, args ...string) error {
		return c.box.StartDaemon(c.program(name), append(args,
			"--kubeconfig="+kubeconfigPath(name),
			"--leader-elect=false",
			"--secure-port=0",
			"--kube-api-qps=500",
			"--kube-api-burst=1000",
		)...)
	}
	return errors.Join(start(scheduler), start(controllerManager,
		"--use-service-account-credentials",
		"--service-account-private-key-file="+keyPath(tokenSigner),
		"--root-ca-file="+certificatePath(authority),
		"--flex-volume-plugin-dir="+runPath("volume-plugins"),
		// How soon a new node loses its not-ready taint, and a claim that came before its volume is bound.
		"--node-monitor-period=500ms",
		"--pvclaimbinder-sync-period=1s",
	))
}

// awaitNamespace waits for what a pod needs of its namespace.
func (c *cluster) awaitNamespace(ctx context.Context) error {
	const namespace = "/api/v1/namespaces/default"
	return sandbox.Await(ctx, controllerManager,
		c.api.has(namespace+"/serviceaccounts/default", namespace+"/configmaps/kube-root-ca.crt"))
}
