//go:build unix

package inside

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Job is a replica in the place that the batch system gave it.
type Job struct {
	Launch backend.Launch
	// Host is the address to listen on.
	Host string
	// Scratch is a private folder on the node's own disk. The caller removes it.
	Scratch string
	// Unfit is why no worker can run here, which the head can still be told.
	Unfit error
}

// Join is for the process that a job's script starts.
func (c *Cluster) Join(ctx context.Context, name string) (job Job, err error) {
	if job.Launch, err = c.ReadLaunch(name); err != nil {
		return job, err
	}
	authority, err := backend.LoadSecret[pki.Authority](ctx, c.Store(), backend.AuthoritySecret)
	if err != nil {
		return job, err
	}
	if job.Launch.Credentials, err = authority.Issue(pki.Replica, name, time.Now(), job.Launch.Cluster.CertificateLifetime.Value()); err != nil {
		return job, err
	}
	settings := job.Launch.Pool.OnBatch()
	head, _ := c.Announced() // there is none while a head restarts
	if job.Host, job.Unfit = chooseAddress(settings.Interface, head); job.Unfit == nil {
		job.Launch.GPUs, job.Unfit = grantedGPUs(job.Launch.Pool.GPUs)
	}
	if job.Unfit == nil {
		job.Scratch, job.Unfit = c.makeScratch(name, settings.ScratchDirectory)
	}
	return job, nil
}

// grantedGPUs are those that the system names. One that names none gives the job the node's first.
func grantedGPUs(wanted int) (gpus []string, err error) {
	listed, set := os.LookupEnv(backend.VisibleDevices)
	if !set {
		return backend.FirstDevices(wanted), nil
	}
	if gpus = backend.ParseDevices(listed); len(gpus) < wanted {
		return nil, spec.Problem{
			Code: spec.LaunchRefused, Mend: "Ask for GPUs as your site does, in batch.resource_spec or batch.directives.",
			Message: fmt.Sprintf("gpus = %d, but the job was given %s=%q", wanted, backend.VisibleDevices, listed),
		}
	}
	return gpus[:wanted], nil
}

func (c *Cluster) makeScratch(replica, parent string) (dir string, err error) {
	if parent != "" {
		err = os.MkdirAll(parent, 0o700)
	}
	if err == nil {
		dir, err = os.MkdirTemp(parent, "daskd-")
	}
	if err == nil {
		// By this link, python.RemoveScratch finds it after a job that was killed.
		err = os.Symlink(dir, c.Path(folder.ReplicasDir, replica, "elsewhere"))
	}
	if err != nil {
		host, _ := os.Hostname()
		return "", spec.Problem{
			Code: spec.ReplicaFailed, Mend: "Set batch.scratch_directory to a folder that you can write on each compute node.",
			Message: fmt.Sprintf("there is no scratch folder to be had on %s: %v", host, err),
		}
	}
	return dir, nil
}
