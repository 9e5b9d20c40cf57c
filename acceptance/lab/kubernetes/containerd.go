//go:build linux

package kubernetes

import (
	"context"
	"fmt"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	containerdRoot   = "/var/lib/containerd"
	containerdSocket = "/run/containerd/containerd.sock"
)

// Without restrict_oom_score_adj no pod starts where root lacks CAP_SYS_RESOURCE.
const containerdConfigFormat = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %q
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = %q
`

func (c *cluster) startContainerd(context.Context) error {
	if err := c.box.MountDisk(containerdRoot); err != nil {
		return err
	}
	if err := borrowImageStore(c.Images, containerdRoot); err != nil {
		return err
	}
	config := runPath("containerd.toml")
	if err := sandbox.WriteFiles(map[string]string{config: fmt.Sprintf(containerdConfigFormat, pauseImage, cniConfigDir)}); err != nil {
		return err
	}
	return c.box.StartDaemon("/usr/bin/containerd", "--config="+config)
}
