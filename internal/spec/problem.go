package spec

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Code is the stable name of a kind of problem.
type Code string

// The problem codes. Each has an entry in Advices.
const (
	ClusterMissing   Code = "cluster_missing"
	HeadDead         Code = "head_dead"
	HeadRestarted    Code = "head_restarted"
	HeadOutdated     Code = "head_outdated"
	SchedulerFailed  Code = "scheduler_failed"
	PortUnavailable  Code = "port_unavailable"
	BackendFailing   Code = "backend_failing"
	SpecDamaged      Code = "spec_damaged"
	SpecTooNew       Code = "spec_too_new"
	SpecMissing      Code = "spec_missing"
	NoPools          Code = "no_pools"
	PoolSizeZero     Code = "pool_size_zero"
	NoPoolForWork    Code = "no_pool_for_work"
	NoWorkerForWork  Code = "no_worker_for_work"
	ReplicasPending  Code = "replicas_pending"
	ReplicasStarting Code = "replicas_starting"
	ReplicasChanging Code = "replicas_changing"
	LaunchRefused    Code = "launch_refused"
	ReplicaFailed    Code = "replica_failed"
	ReplicaLost      Code = "replica_lost"
	ReplicaPreempted Code = "replica_preempted"
	StartTimedOut    Code = "start_timed_out"
	PythonMissing    Code = "python_missing"
	DaskMissing      Code = "dask_missing"
	VersionMismatch  Code = "version_mismatch"
	MemoryTooSmall   Code = "memory_too_small"
	OutOfMemory      Code = "out_of_memory"
	WorkerDied       Code = "worker_died"
	WorkerStuck      Code = "worker_stuck"
	DataLost         Code = "data_lost"
	ImagePullFailed  Code = "image_pull_failed"
	DaskdMissing     Code = "daskd_missing"
	ObjectMissing    Code = "object_missing"
	RightsMissing    Code = "rights_missing"
	ObjectChanged    Code = "object_changed"
	NodePoolChanged  Code = "node_pool_changed"
	HeadPending      Code = "head_pending"
	AddressPending   Code = "address_pending"
	ReplicaHeld      Code = "replica_held"
	InterfaceMissing Code = "interface_missing"
)

// Advice is what holds for every problem with one code.
type Advice struct {
	// Permanent means that trying again cannot help until the user acts.
	Permanent bool
	Mend      string
}

// Advices maps each code to what users should do about it.
var Advices = map[Code]Advice{
	ClusterMissing:   {Mend: "Run terraform apply to create it again."},
	HeadDead:         {Mend: "Run terraform apply to start it again; daskctl logs shows why it ended."},
	HeadRestarted:    {Mend: "Submit the work again; daskctl logs shows why it ended."},
	HeadOutdated:     {Mend: "Run terraform apply to restart the head."},
	SchedulerFailed:  {Mend: "Read the log tail, and check the cluster's env and config."},
	PortUnavailable:  {Permanent: true, Mend: "Set another scheduler_port, or leave it out for a free one."},
	BackendFailing:   {Mend: "Mend the cause; the head keeps trying."},
	SpecDamaged:      {Mend: "Restore the stored spec, or delete it and run terraform apply to write it again."},
	SpecTooNew:       {Mend: "Upgrade the provider, and set the cluster's runtime_version to the provider's version."},
	SpecMissing:      {Mend: "Run terraform apply to write it again."},
	NoPools:          {Mend: "Add a dask_worker_pool."},
	PoolSizeZero:     {Mend: "Set replicas above 0, or add a dask_autoscaler."},
	NoPoolForWork:    {Mend: "Add or grow a pool that can run these tasks, or change the resources that they ask for."},
	NoWorkerForWork:  {Mend: "Name workers that exist, or pass allow_other_workers=True."},
	ReplicasPending:  {Mend: "Wait for capacity, or ask for fewer or smaller replicas."},
	ReplicasStarting: {Mend: "Wait; if this lasts, daskctl logs shows what they are doing."},
	ReplicasChanging: {Mend: "The head goes on with it; daskctl status shows how far it is."},
	LaunchRefused:    {Permanent: true, Mend: "Change the pool so that the backend accepts it."},
	ReplicaFailed:    {Mend: "Read the log tail, mend the cause and apply again."},
	ReplicaLost:      {Mend: "It is replaced without an apply. If this repeats, find out what ends it."},
	ReplicaPreempted: {Mend: "It is replaced when there is room. To keep it, stay within the queue's guaranteed share."},
	StartTimedOut:    {Mend: "Look for a slow disk or a preload that blocks, or raise start_timeout."},
	PythonMissing:    {Permanent: true, Mend: "Set python to an interpreter that exists where the cluster runs."},
	DaskMissing:      {Permanent: true, Mend: `Run pip install "dask[distributed]" in that interpreter, or set python to one that has Dask.`},
	VersionMismatch:  {Permanent: true, Mend: "Set python so that pool and cluster have the same Dask and the same minor version of Python. If the cluster's own was upgraded, apply again to restart the head."},
	MemoryTooSmall:   {Permanent: true, Mend: "Raise memory, or lower processes."},
	OutOfMemory:      {Mend: "Raise memory, lower processes or threads, or use smaller chunks."},
	WorkerDied:       {Mend: "Read the log tail for the cause."},
	WorkerStuck:      {Mend: "Look for a task that leaks memory, or raise memory."},
	ImagePullFailed:  {Mend: "Check the image's name, and the pull secrets or the nodes' rights to its registry."},
	DaskdMissing:     {Permanent: true, Mend: "Set image to the ref of a dask_image, which adds daskd to any image that has Dask."},
	ObjectMissing:    {Mend: "Create it in the cluster's namespace, or take it out of the kubernetes settings."},
	RightsMissing:    {Mend: "Grant that verb on that resource. For the head's own Role, run terraform apply."},
	ObjectChanged:    {Mend: "Run terraform apply to put it back."},
	NodePoolChanged:  {Mend: "Run terraform apply to put it back."},
	HeadPending:      {Mend: "Wait for capacity, or make the head smaller."},
	AddressPending:   {Mend: "Wait; kubectl describe service shows what the load balancer does."},
	ReplicaHeld:      {Mend: "Find out why it is held, and have it released. Another apply replaces it."},
	InterfaceMissing: {Permanent: true, Mend: "Set batch.interface to a usable one. The cluster's is the head's, and each pool has its own."},
	DataLost:         {Mend: "Gather results that do not pickle, and all before the last replicas go. Raise drain_timeout for long tasks."},
}

// Severity says what a problem means for Terraform.
type Severity string

const (
	// Waiting ends by itself when capacity comes.
	Waiting Severity = "waiting"
	// Warning needs the user's attention, but is no drift.
	Warning Severity = "warning"
	// Failure fails an apply, and is drift afterwards.
	Failure Severity = "error"
)

// Problem is a reason why a cluster has fewer workers than it should, or why
// work does not run.
type Problem struct {
	Code     Code      `json:"code"`
	Severity Severity  `json:"severity"`
	Pool     string    `json:"pool,omitempty"`
	Replica  string    `json:"replica,omitempty"`
	Message  string    `json:"message"`
	Mend     string    `json:"mend"`
	LogTail  string    `json:"log_tail,omitempty"`
	Since    time.Time `json:"since,omitzero"`
}

// Rated returns the problem with a severity, and its code's mend unless it has one.
func (p Problem) Rated(severity Severity) Problem {
	p.Severity = severity
	p.Mend = cmp.Or(p.Mend, Advices[p.Code].Mend)
	return p
}

// Summary is one line that tells problems apart.
func (p Problem) Summary() string {
	if p.Pool == "" {
		return string(p.Code)
	}
	return fmt.Sprintf("%s in pool %q", p.Code, p.Pool)
}

// Detail is the cause, the mend and the log tail.
func (p Problem) Detail() string {
	detail := strings.TrimSuffix(p.Message, ".") + ".\n" + cmp.Or(p.Mend, Advices[p.Code].Mend)
	if tail := strings.TrimSpace(p.LogTail); tail != "" {
		detail += "\nLog tail:\n  " + strings.ReplaceAll(tail, "\n", "\n  ")
	}
	return detail
}

func (p Problem) Error() string { return p.Summary() + ": " + p.Detail() }

// Count prints a number with its noun: "1 replica", "2 replicas".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
