package dialect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func init() { All["slurm"] = slurm{} }

type slurm struct{}

const (
	// slurmGoneQueries bounds the commands of one Gone, since Slurm denies only one id at a time.
	slurmGoneQueries = 8

	slurmNodeFormat = "%P|%l|%B|%c|%m|%G"
	// The name comes last, since it may hold the separator.
	slurmJobFormat = "JobArrayID:|,State:|,TimeLeft:|,exit_code:|,Partition:|,Reason:|,Name:"
)

// Whole lines are matched, since a site's wrappers may print anything around them.
var (
	slurmNodeLine     = regexp.MustCompile(`(?m)^([^|*\s]+)(\*?)\|([^|\s]+)\|(\d+|UNLIMITED)\|(\d+)\|(\d+)\|(\S*) *$`)
	slurmJobLine      = regexp.MustCompile(`(?m)^((\d+)(?:_(\d+))?)\|([A-Z_]+)\|([^|\s]*)\|(\d+)\|([^|\s]*)\|([^|\n]*)\|(.*?) *$`)
	slurmAcceptedLine = regexp.MustCompile(`(?m)^Submitted batch job (\d+)(?: on cluster \S+)?$`)
	slurmUnknownLine  = regexp.MustCompile(`(?m)^slurm_load_jobs error: Invalid job id specified$`)
)

var (
	slurmPlainWord = regexp.MustCompile(`^[\w.,:@+/-]+$`)
	slurmTime      = regexp.MustCompile(`^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$`)
	slurmGPUs      = regexp.MustCompile(`(?:^|,)gpu(?::[^:,(]+)*:(\d+)`)

	slurmOwnLine = regexp.MustCompile(`(?m)^sbatch: .*`)
	slurmOutage  = regexp.MustCompile(`(?i)unable to contact|timed out|zero bytes|communication|connection|transport endpoint|` +
		`protocol|munge|standby mode|unexpected message|configuration (source|file)|i/o error`)
	slurmQuota        = regexp.MustCompile(`SubmitJob|Invalid job array specification|temporarily (unavailable|unable)|Unable to create job record`)
	slurmPolicy       = regexp.MustCompile(`violates accounting/QOS policy`)
	slurmPolicyDetail = regexp.MustCompile(`\b(QOS|Assoc)(Max|Min|Grp)|\bMax\w+PerAccount`)
	slurmMemoryOption = regexp.MustCompile(`--mem\b|mem-per-cpu`)
	slurmAlreadyEnded = regexp.MustCompile(`(?m)^.*(Invalid job id specified|already completing or completed).*$`)

	// Limits on a user or a group are not here, since they lift as other jobs end. Nor is
	// PartitionNodeLimit, which is also said while nodes are down.
	slurmNeverRuns = regexp.MustCompile(`^(BadConstraints|DependencyNeverSatisfied|InvalidQOS|` +
		`(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+)$`)
	slurmUnfitForPartition = regexp.MustCompile(`^(Partition(Config|TimeLimit)|MaxMemPerLimit|(Account|QOS)NotAllowed)$`)
	slurmHeld              = regexp.MustCompile(`^JobHeld|^JobHold|requeued[ _](in[ _])?held`)
)

// slurmStates leaves out those that are Waiting, as is any that a later release adds.
var slurmStates = map[string]State{
	"RUNNING": Running, "SUSPENDED": Running, "STOPPED": Running, "SIGNALING": Running, "RESIZING": Running,
	"REQUEUE_HOLD": Held, "RESV_DEL_HOLD": Held, "SPECIAL_EXIT": Held,
	"COMPLETING": Ending, "STAGE_OUT": Ending,
	"COMPLETED": Ended, "FAILED": Ended, "CANCELLED": Ended, "TIMEOUT": Ended, "OUT_OF_MEMORY": Ended,
	"NODE_FAIL": Ended, "BOOT_FAIL": Ended, "PREEMPTED": Ended, "DEADLINE": Ended,
}

func (slurm) Syntax() Syntax {
	return Syntax{
		Title:  "Slurm",
		Prefix: "#SBATCH",
		// A task's own srun would otherwise start its program with no environment.
		Opening:  []string{"unset SLURM_EXPORT_ENV"},
		Index:    "${SLURM_ARRAY_TASK_ID:-1}",
		Programs: []string{"sbatch", "squeue", "scancel", "sinfo"},
		Reserved: []string{
			"--job-name", "-J", "--array", "-a", "--output", "-o", "--error", "-e",
			// With these, sbatch would not return, or Status would not find the job.
			"--wait", "-W", "--test-only", "--clusters", "-M",
		},
		Sizing: []string{
			"--partition", "-p", "--time", "-t", "--time-min", "--qos", "-q", "--reservation",
			"--cpus-per-task", "-c", "--mem", "--mem-per-cpu", "--mem-per-gpu", "--gres",
		},
		Settings: []string{"memory_per_cpu"},
		Site:     []string{"SLURM_CONF", "SLURM_CONF_SERVER"},
		// A job inherits its submitter's SLURM_ variables whatever --export says, even an array's index.
		Hidden: []string{"SBATCH_", "SQUEUE_", "SCANCEL_", "SINFO_", "SLURM_"},
		Grace:  30 * time.Second,
	}
}

func (slurm) Directives(request Request) []string {
	lines := []string{"--nodes=1"}
	if request.ResourceSpec != "" {
		lines = append(lines, request.ResourceSpec)
	} else {
		memory := fmt.Sprintf("--mem=%dM", ceilDiv(request.Memory, mebibyte))
		if request.MemoryPerCPU {
			memory = fmt.Sprintf("--mem-per-cpu=%dM", ceilDiv(request.Memory, int64(request.Cores)*mebibyte))
		}
		lines = append(lines, "--ntasks=1", fmt.Sprintf("--cpus-per-task=%d", request.Cores), memory)
		if request.GPUs > 0 {
			lines = append(lines, fmt.Sprintf("--gres=gpu:%d", request.GPUs))
		}
	}
	if request.Queue != "" {
		lines = append(lines, "--partition="+slurmQuote(request.Queue))
	}
	if request.Account != "" {
		lines = append(lines, "--account="+slurmQuote(request.Account))
	}
	return append(lines, "--time="+clock(request.Walltime), "--export=NONE", "--no-requeue")
}

func slurmQuote(word string) string {
	if slurmPlainWord.MatchString(word) {
		return word
	}
	return `"` + word + `"`
}

// slurmLimits are the most that any node of a partition gives one job. Zero is no known limit.
type slurmLimits struct {
	walltime    time.Duration
	cores, gpus int
	memory      int64
	// hasNodes says that zero GPUs means none.
	hasNodes bool
}

func (slurm) Check(ctx context.Context, run Run, request Request) error {
	result, err := run.succeed(ctx, "sinfo", "--all", "--exact", "--noheader", "--format="+slurmNodeFormat)
	if err != nil {
		return err
	}
	partitions, defaultName := slurmPartitions(result.Stdout)
	if request.ResourceSpec != "" {
		// It may name a partition of its own.
		defaultName = ""
	}
	names := cmp.Or(request.Queue, defaultName)
	if len(partitions) == 0 || names == "" {
		return nil
	}
	// A job may list several partitions, and needs only one that fits.
	for name := range strings.SplitSeq(names, ",") {
		limits, known := partitions[name]
		if !known {
			return unknownQueue(name, slices.Collect(maps.Keys(partitions)))
		}
		if err = limits.check(name, request); err == nil {
			break
		}
	}
	return assumedUnless(request, err)
}

func slurmPartitions(output string) (partitions map[string]slurmLimits, defaultName string) {
	partitions = map[string]slurmLimits{}
	for _, line := range slurmNodeLine.FindAllStringSubmatch(output, -1) {
		name, isDefault, walltime, allowedCores, cores, memory, resources := line[1], line[2] != "", line[3], line[4], line[5], line[6], line[7]
		if isDefault {
			defaultName = name
		}
		usableCores, gpus := slurmNumber(cores), 0
		if allowed := slurmNumber(allowedCores); allowed > 0 {
			usableCores = min(usableCores, allowed)
		}
		for _, kind := range slurmGPUs.FindAllStringSubmatch(resources, -1) {
			gpus += slurmNumber(kind[1])
		}
		others := partitions[name]
		partitions[name] = slurmLimits{
			walltime: slurmDuration(walltime),
			cores:    max(others.cores, usableCores),
			gpus:     max(others.gpus, gpus),
			memory:   max(others.memory, int64(slurmNumber(memory))*mebibyte),
			hasNodes: others.hasNodes || usableCores > 0,
		}
	}
	return partitions, defaultName
}

func (l slurmLimits) check(queue string, request Request) error {
	switch {
	case l.walltime > 0 && request.Walltime > l.walltime:
		return overLimit(queue, "batch.walltime", clock(l.walltime), clock(request.Walltime))
	case request.ResourceSpec != "" || !l.hasNodes:
		return nil
	case request.Cores > l.cores:
		return overLimit(queue, "cores", fmt.Sprintf("%d cores", l.cores), request.Cores)
	// A site that does not count memory leaves each node at 1 MiB.
	case l.memory > mebibyte && request.Memory > l.memory:
		return overLimit(queue, "memory", spec.FormatBytes(l.memory), spec.FormatBytes(request.Memory))
	case request.GPUs > l.gpus:
		return overLimit(queue, "gpus", fmt.Sprintf("%d GPUs", l.gpus), request.GPUs)
	}
	return nil
}

func (slurm) Submit(ctx context.Context, run Run, submission Submission) (string, error) {
	args, index := []string{"--job-name=" + submission.Name}, "1"
	if submission.Count > 1 {
		args, index = append(args, fmt.Sprintf("--array=1-%d", submission.Count)), "%a"
	}
	output := strings.ReplaceAll(submission.Output, "%", "%%") + "/" + submission.Name + "." + index
	// Slurm drops a backslash from the path, and then expands nothing.
	if strings.Contains(output, `\`) {
		output = os.DevNull
	}
	// The bare number of --parsable could not be told from a banner.
	result, err := run(ctx, "sbatch", append(args, "--output="+output, submission.Script)...)
	if err != nil {
		return "", err
	}
	switch accepted := slurmAcceptedLine.FindAllStringSubmatch(result.Stdout, -1); {
	case len(accepted) == 1:
		return accepted[0][1], nil
	case len(accepted) > 1 || result.Code == 0:
		return "", nil
	}
	return "", slurmSubmitError(result)
}

func slurmSubmitError(result Result) error {
	said := result.lines(slurmOwnLine)
	// Codes from 124 are those of timeout, the shell and signals; but sbatch exits 255 for a bad option.
	if strings.TrimSpace(result.Stderr+result.Stdout) == "" || slurmOutage.MatchString(said) || result.Code >= 124 && result.Code != 255 {
		return result.Err()
	}
	refusal := Refusal{
		Message: result.Words(),
		// Of the limits that the policy's message lists, only the number of jobs is always checked at submission.
		Full: slurmQuota.MatchString(said) || slurmPolicy.MatchString(said) && !slurmPolicyDetail.MatchString(said),
	}
	if slurmMemoryOption.MatchString(result.Words()) {
		refusal.Mend = "Set batch.memory_per_cpu to true for a site that refuses --mem, and to false for one that requires it."
	}
	return refusal
}

func (slurm) Status(ctx context.Context, run Run, refs []Ref) ([]Job, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	result, err := run.succeed(ctx, "squeue", slurmQueueArgs("--me")...)
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, job := range slurmJobs(result.Stdout) {
		if job.Name = nameIn(job.Name, refs); job.Name != "" {
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func slurmQueueArgs(filters ...string) []string {
	// Without --all, jobs in hidden partitions are left out.
	return append(filters, "--all", "--states=all", "--array", "--noheader", "--Format="+slurmJobFormat)
}

func slurmJobs(output string) []Job {
	var jobs []Job
	arrays := map[string]bool{}
	for _, line := range slurmJobLine.FindAllStringSubmatch(output, -1) {
		id, submission, index, state, left, status, partitions, reason, name := line[1], line[2], line[3], line[4], line[5], line[6], line[7], line[8], line[9]
		job := Job{ID: id, Submission: submission, Name: name, Index: 1, State: slurmStates[state]}
		if index != "" {
			job.Index, arrays[submission] = slurmNumber(index), true
		}
		if reason == "None" {
			reason = ""
		}
		switch {
		case state == "PENDING":
			job.State, job.Reason = slurmPending(reason, partitions), reason
		case job.State == Ended:
			job.Reason = slurmEnding(state, reason, slurmNumber(status))
		case state != "RUNNING":
			job.Reason = state
		}
		if job.State == Running {
			job.Left = slurmDuration(left)
		}
		jobs = append(jobs, job)
	}
	// Tasks cancelled while they waited leave one line with no index, which is not task 1.
	return slices.DeleteFunc(jobs, func(job Job) bool { return arrays[job.ID] && job.State == Ended })
}

func slurmPending(reason, partitions string) State {
	switch {
	case slurmHeld.MatchString(reason):
		return Held
	case slurmNeverRuns.MatchString(reason):
		return Impossible
	// With several partitions, the reason may be true of only one.
	case slurmUnfitForPartition.MatchString(reason) && !strings.Contains(partitions, ","):
		return Impossible
	}
	return Waiting
}

// slurmEnding puts a raw wait status into words.
func slurmEnding(state, reason string, status int) string {
	switch {
	case state != "FAILED":
		// The reason is left over from when it waited, and the signal is Slurm's own.
		return state
	case status > 0xff && status&0xff == 0:
		return fmt.Sprintf("FAILED with exit code %d", status>>8)
	case status > 0 && status <= 0xff && reason != "BadConstraints":
		return fmt.Sprintf("FAILED, killed by signal %d", status&0x7f)
	}
	// For a job that never started, the status is one of Slurm's own error numbers.
	return strings.TrimSuffix("FAILED: "+reason, ": ")
}

func (slurm) Gone(ctx context.Context, run Run, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var gone, unlisted []string
	ended, err := slurmEnded(ctx, run, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if isEnded, listed := ended[id]; isEnded {
			gone = append(gone, id)
		} else if !listed && len(ids) > 1 {
			unlisted = append(unlisted, id)
		}
	}
	for _, id := range unlisted[:min(len(unlisted), slurmGoneQueries)] {
		if ended, err = slurmEnded(ctx, run, []string{id}); err != nil {
			return nil, err
		}
		if ended[id] {
			gone = append(gone, id)
		}
	}
	return gone, nil
}

// slurmEnded says, for each submission that Slurm speaks of, whether all of it has ended.
// Asked for several ids, Slurm passes over unknown ones in silence.
func slurmEnded(ctx context.Context, run Run, ids []string) (map[string]bool, error) {
	result, err := run(ctx, "squeue", slurmQueueArgs("--jobs="+strings.Join(ids, ","))...)
	if err != nil {
		return nil, err
	}
	if len(ids) == 1 && slurmUnknownLine.MatchString(result.Stderr) {
		return map[string]bool{ids[0]: true}, nil
	}
	ended := map[string]bool{}
	for _, job := range slurmJobs(result.Stdout) {
		othersEnded, listed := ended[job.Submission]
		ended[job.Submission] = job.State == Ended && (othersEnded || !listed)
	}
	return ended, result.Err()
}

func (slurm) Cancel(ctx context.Context, run Run, jobs []Job) error {
	var ids []string
	for _, job := range jobs {
		if job.State != Ended {
			ids = append(ids, job.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	result, err := run(ctx, "scancel", ids...)
	if err != nil {
		return err
	}
	// Some releases count a job that has ended as a failure.
	if rest := slurmAlreadyEnded.ReplaceAllString(result.Stderr, ""); rest != result.Stderr && !strings.Contains(rest, "error") {
		return nil
	}
	return result.Err()
}

// slurmDuration is 0 for words such as UNLIMITED.
func slurmDuration(text string) time.Duration {
	parts := slurmTime.FindStringSubmatch(text)
	if parts == nil {
		return 0
	}
	var total time.Duration
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		total += time.Duration(slurmNumber(parts[i+1])) * unit
	}
	return total
}

// slurmNumber is 0 for anything but digits.
func slurmNumber(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}
