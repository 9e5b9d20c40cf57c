//go:build linux

package slurm

import (
	"errors"
	"fmt"
	"os"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	runDir         = sandbox.RunDir + "/slurm"
	controllerPort = "6817"
)

const settings = `
ClusterName=lab
SlurmctldHost=` + sandbox.NodeName + `
SlurmctldPort=` + controllerPort + `
SlurmUser=root
StateSaveLocation=` + runDir + `/state
SlurmdSpoolDir=` + runDir + `/spool
MailProg=/bin/true
MpiDefault=none

# Jobs are counted, but not confined.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
GresTypes=gpu

# The node is believed about its size.
SlurmdParameters=config_overrides
ReturnToService=2

# A job that waits reserves nothing, or it would hold up other tests' jobs.
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,default_queue_depth=1000,bf_interval=1,bf_min_age_reserve=86400
KillWait=5

PartitionName=normal Nodes=ALL Default=YES MaxTime=INFINITE
PartitionName=node28 Nodes=ALL MaxNodes=1 MaxCPUsPerNode=28 MaxTime=48:00:00
`

func writeConfig() error {
	node := fmt.Sprintf("NodeName=%s CPUs=%d RealMemory=%d Gres=gpu:%d\n", sandbox.NodeName, login.Cores, login.MemoryMiB, login.GPUs)
	err := errors.Join(os.MkdirAll(runDir, 0o755), sandbox.WriteFiles(map[string]string{
		"/etc/slurm/slurm.conf": node + settings,
		"/etc/slurm/gres.conf":  fmt.Sprintf("Name=gpu File=%s/gpu[0-%d]\n", runDir, login.GPUs-1),
	}))
	// Slurm sets CUDA_VISIBLE_DEVICES only for GPUs that are devices.
	for gpu := range login.GPUs {
		err = errors.Join(err, os.Symlink(os.DevNull, fmt.Sprintf("%s/gpu%d", runDir, gpu)))
	}
	return err
}
