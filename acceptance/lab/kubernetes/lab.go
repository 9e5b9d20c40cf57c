//go:build linux

// Package kubernetes is a lab with a real one-node Kubernetes and an image registry.
//
// The command is given:
//
//	KUBECONFIG        an admin's, with the context and namespace "default"
//	LAB_REGISTRY      host:port of a registry that speaks plain HTTP
//	LAB_BASE_IMAGE    an image there, already on the node, with Dask and busybox but no daskd
//	LAB_PYTHON        an interpreter with Dask, at the same path here and in the image
//	LAB_BARE_PYTHON   likewise, one without Dask
//	LAB_OLDER_DASK    likewise, a folder with an earlier Dask
//	LAB_NODE_ADDRESS  the node's IP address
//	LAB_AUDIT_LOG     requests by service accounts outside kube-system, as lines of JSON
//
// It has kubectl on its PATH, and reaches pods and Services by address and by
// full name. The daemons' logs are in /var/log/lab.
package kubernetes

import (
	"context"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

var (
	condaPackages = []string{
		"kubernetes-server==1.34.3", "kubernetes-node==1.34.3", "kubernetes-client==1.34.3", "etcd", "coredns",
	}
	debianPackages = []string{
		"containerd", "runc", "containernetworking-plugins", "iptables", "conntrack", "iproute2", "busybox-static",
	}
)

// Lab names the installed folders.
type Lab struct {
	Programs string
	Python   string
	Images   string
}

// Install implements sandbox.Lab.
func (l *Lab) Install(ctx context.Context, cache *install.Cache) (err error) {
	if err := cache.Debian(ctx, debianPackages...); err != nil {
		return err
	}
	if l.Programs, err = cache.Conda(ctx, "kubernetes", condaPackages...); err != nil {
		return err
	}
	if l.Python, err = cache.Python(ctx); err != nil {
		return err
	}
	l.Images, err = cache.Folder("images", []string{imagesLayout, filepath.Base(l.Python)}, func(dir string) error {
		images, err := buildImages(dir, l.Python)
		if err != nil {
			return err
		}
		return unpackImages(ctx, dir, images)
	})
	return err
}

// Start implements sandbox.Lab.
func (l *Lab) Start(ctx context.Context, box *sandbox.Sandbox) error {
	api, err := writeCredentials()
	if err != nil {
		return err
	}
	c := &cluster{Lab: l, box: box, api: api}
	for _, step := range []func(context.Context) error{
		c.startAPIServer, c.prepareNode, c.startContainerd, c.startRegistry, c.awaitAPIServer,
		c.startKubelet, c.startControllers, c.startDNS, c.awaitNode, c.startProxy,
		c.awaitNoTaints, c.awaitNamespace, c.awaitServices,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return l.export()
}

// cluster is a lab that is starting.
type cluster struct {
	*Lab
	box *sandbox.Sandbox
	api apiClient
}

func (l *Lab) program(name string) string { return filepath.Join(l.Programs, "bin", name) }

func (l *Lab) export() error {
	if err := sandbox.MountPython(l.Python); err != nil {
		return err
	}
	// A folder of its own keeps the packages' other programs off the PATH.
	bin := runPath("bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(l.program("kubectl"), filepath.Join(bin, "kubectl")); err != nil {
		return err
	}
	return sandbox.Export(map[string]string{
		"PATH":             bin + ":" + os.Getenv("PATH"),
		"KUBECONFIG":       kubeconfigPath(admin),
		"KUBECACHEDIR":     runPath("kubectl-cache"),
		"LAB_REGISTRY":     registryAddress,
		"LAB_BASE_IMAGE":   baseImage.String(),
		"LAB_NODE_ADDRESS": sandbox.NodeAddress,
		"LAB_AUDIT_LOG":    auditLog,
	})
}

func runPath(name string) string { return filepath.Join(sandbox.RunDir, name) }
