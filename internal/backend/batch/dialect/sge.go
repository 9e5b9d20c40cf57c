package dialect

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func init() { All["sge"] = sge{} }

type sge struct{}

const (
	// sgeMemoryResource is on every install, and sets no limit. The usual h_vmem
	// would kill a Python for the address space that its threads merely reserve.
	sgeMemoryResource      = "mem_free"
	sgeParallelEnvironment = "smp"
	// sgeReasonLines bounds a reason, which has a line for each host that the job does not fit.
	sgeReasonLines = 3
)

var (
	sgeUnknownJobs = regexp.MustCompile(`(?m)^Following jobs do not exist[^:\n]*: *\n(\d+(?:, \d+)*)$`)
	sgeField       = regexp.MustCompile(`^(job_number|error reason|scheduling info) *(\d*): +(.*)$`)
	// sgeNoise are the scheduler's lines that say nothing of why a job waits.
	sgeNoise = regexp.MustCompile(`not contained in its hard queue list|is turned off|no messages available|in error state`)
	// sgeErrorStamp is the time and process that start an error's reason.
	sgeErrorStamp = regexp.MustCompile(`^[\d/]+ [\d:.]+ \[\d+:\d+\]: (error: )?`)

	sgeOwnLine = regexp.MustCompile(`(?m)^((critical )?error:|[Uu]nable to |qsub: |denied: |job rejected).*`)
	sgeOutage  = regexp.MustCompile(`(?i)commlib error|unable to (contact|send)|failed receiving|reading answer list|` +
		`unable to initialize|SGE_ROOT|timed out|timeout`)
	sgeQuota        = regexp.MustCompile(`jobs are allowed per|job with more than \d+ tasks`)
	sgeAlreadyEnded = regexp.MustCompile(`(?m)^(denied: )?job .*(does not exist|is already in deletion)$`)
	sgeFailure      = regexp.MustCompile(`(?i)error|denied|unable|privileges`)
)

func (sge) Syntax() Syntax {
	return Syntax{
		Title:  "Grid Engine",
		Prefix: "#$",
		// The first line of a script is ignored, and a login shell is up to the site.
		Opening:  []string{`shopt -q login_shell || exec bash -l "$0"`},
		Index:    "${SGE_TASK_ID/undefined/1}",
		Programs: []string{"qsub", "qstat", "qdel"},
		Reserved: []string{
			"-N", "-t", "-o", "-e", "-j",
			// With these, qsub would not return, or not name the job.
			"-sync", "-verify", "-terse",
		},
		// qsub cuts a directive at #, even in quotes, and the master takes no space.
		Unwritable: "# \t",
		Sizing:     []string{"-l", "-q", "-pe"},
		Walltime:   "h_rt=",
		Settings:   []string{"memory_resource", "parallel_environment"},
		Site:       []string{"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_CLUSTER_NAME"},
		Hidden:     []string{"SGE_DEBUG_LEVEL", "SGE_TASK_"},
		Grace:      time.Minute,
	}
}

// Directives has no -w e, which refuses every request for a measured resource, such as mem_free.
func (sge) Directives(request Request) []string {
	lines := []string{"-S /bin/bash"}
	if request.ParallelEnvironment != "" || request.Cores > 1 && request.ResourceSpec == "" {
		environment := cmp.Or(request.ParallelEnvironment, sgeParallelEnvironment)
		lines = append(lines, fmt.Sprintf("-pe %s %d", environment, request.Cores))
	}
	if request.ResourceSpec != "" {
		lines = append(lines, "-l "+request.ResourceSpec)
	} else {
		perSlot := ceilDiv(request.Memory, int64(request.Cores)*mebibyte)
		lines = append(lines, fmt.Sprintf("-l %s=%dM", cmp.Or(request.MemoryResource, sgeMemoryResource), perSlot))
		if request.GPUs > 0 {
			lines = append(lines, fmt.Sprintf("-l gpu=%d", request.GPUs))
		}
	}
	if request.Queue != "" {
		lines = append(lines, "-q "+request.Queue)
	}
	if request.Account != "" {
		lines = append(lines, "-A "+request.Account)
	}
	return append(lines, "-l h_rt="+clock(request.Walltime), "-notify", "-r n")
}

// sgeListing is what qstat -xml prints.
type sgeListing struct {
	Queues  []sgeQueue `xml:"queue_info>Queue-List"`
	Started []sgeTask  `xml:"queue_info>job_list"`
	Pending []sgeTask  `xml:"job_info>job_list"`
}

// sgeQueue is a queue on one host.
type sgeQueue struct {
	Name      string `xml:"name"`
	Slots     int    `xml:"slots_total"`
	Resources []struct {
		Name  string `xml:"name,attr"`
		Value string `xml:",chardata"`
	} `xml:"resource"`
}

type sgeTask struct {
	Number string `xml:"JB_job_number"`
	Name   string `xml:"JB_name"`
	State  string `xml:"state"`
	Index  string `xml:"tasks"`
}

func sgeList(ctx context.Context, run Run, args ...string) (sgeListing, error) {
	// qstat itself expands $user. A site's defaults may list everyone's jobs.
	result, err := run.succeed(ctx, "qstat", append([]string{"-xml", "-u", "$user"}, args...)...)
	if err != nil {
		return sgeListing{}, err
	}
	var listing sgeListing
	// Starting at the root skips a banner before it, and the decoder stops before one after it.
	start := strings.Index(result.Stdout, "<job_info")
	if start < 0 {
		return listing, fmt.Errorf("qstat gave no list: %s", result.Words())
	}
	if err := xml.Unmarshal([]byte(result.Stdout[start:]), &listing); err != nil {
		return listing, fmt.Errorf("reading qstat's list: %w", err)
	}
	return listing, nil
}

// Check asks qstat, since qconf may answer only on admin hosts.
func (sge) Check(ctx context.Context, run Run, request Request) error {
	// Only Grid Engine knows which queues a list or a pattern stands for.
	if strings.ContainsAny(request.Queue, ",@*?[!|&") {
		return nil
	}
	listing, err := sgeList(ctx, run, "-s", "r", "-F", "h_rt,mem_total")
	if err != nil || len(listing.Queues) == 0 {
		return err
	}
	var known []string
	var usable []sgeQueue
	for _, queue := range listing.Queues {
		name, _, _ := strings.Cut(queue.Name, "@")
		known = append(known, name)
		if request.Queue == "" || request.Queue == name {
			usable = append(usable, queue)
		}
	}
	if len(usable) == 0 {
		return unknownQueue(request.Queue, known)
	}
	return sgeCheckLimits(request, usable)
}

// sgeCheckLimits leaves GPUs alone: qstat shows only how many are free now.
func sgeCheckLimits(request Request, queues []sgeQueue) error {
	var walltimes []time.Duration
	var memories []int64
	// One job may take slots from several queues on its host.
	slots, cores := map[string]int{}, 0
	for _, queue := range queues {
		walltimes = append(walltimes, sgeDuration(queue.resource("h_rt")))
		memories = append(memories, sgeBytes(queue.resource("mem_total")))
		_, host, _ := strings.Cut(queue.Name, "@")
		slots[host] += queue.Slots
		cores = max(cores, slots[host])
	}
	// A zero is a queue with no limit, or a host that is down and tells nothing.
	switch walltime, memory := slices.Max(walltimes), slices.Max(memories); {
	case slices.Min(walltimes) > 0 && request.Walltime > walltime:
		return overLimit(request.Queue, "batch.walltime", clock(walltime), clock(request.Walltime))
	case request.ResourceSpec != "":
		return nil
	case cores > 0 && request.Cores > cores:
		return overLimit(request.Queue, "cores", fmt.Sprintf("%d cores", cores), request.Cores)
	// qstat rounds to three places.
	case slices.Min(memories) > 0 && request.Memory > memory+memory/1000:
		return overLimit(request.Queue, "memory", spec.FormatBytes(memory), spec.FormatBytes(request.Memory))
	}
	return nil
}

func (q sgeQueue) resource(name string) string {
	for _, resource := range q.Resources {
		if resource.Name == name {
			return resource.Value
		}
	}
	return ""
}

// sgeDuration reads [DAYS:]HOURS:MINUTES:SECONDS. It is 0 for anything else, such as infinity.
func sgeDuration(text string) time.Duration {
	if strings.Count(text, ":") == 2 {
		text = "0:" + text
	}
	var days, hours, minutes, seconds time.Duration
	if _, err := fmt.Sscanf(text, "%d:%d:%d:%d", &days, &hours, &minutes, &seconds); err != nil {
		return 0
	}
	return (24*days+hours)*time.Hour + minutes*time.Minute + seconds*time.Second
}

// sgeBytes reads a size such as 23.537G. It is 0 for anything else.
func sgeBytes(text string) int64 {
	for power, unit := range []string{"K", "M", "G", "T"} {
		if number, found := strings.CutSuffix(text, unit); found {
			amount, _ := strconv.ParseFloat(number, 64)
			return int64(amount * float64(int64(1024)<<(10*power)))
		}
	}
	return 0
}

func (sge) Submit(ctx context.Context, run Run, submission Submission) (string, error) {
	args, index := []string{"-N", submission.Name}, "1"
	if submission.Count > 1 {
		args, index = append(args, "-t", fmt.Sprintf("1-%d", submission.Count)), "$TASK_ID"
	}
	// The first colon ends a host's name, and so frees the path to have its own. Nothing escapes $ or a comma.
	output := ":" + submission.Output + "/" + submission.Name + "." + index
	if strings.ContainsAny(submission.Output, "$,") {
		output = os.DevNull
	}
	// The bare number of -terse could not be told from a banner.
	result, err := run(ctx, "qsub", append(args, "-j", "y", "-o", output, submission.Script)...)
	if err != nil {
		return "", err
	}
	accepted := regexp.MustCompile(`(?m)^Your job(?:-array)? (\d+)\S* \("\S*` + regexp.QuoteMeta(submission.Name) + `\S*"\) has been submitted`)
	if line := accepted.FindStringSubmatch(result.Stdout); line != nil {
		return line[1], nil
	}
	if result.Code == 0 {
		return "", nil
	}
	return "", sgeSubmitError(result)
}

func sgeSubmitError(result Result) error {
	said := result.lines(sgeOwnLine)
	// Codes from 124 are those of timeout, the shell and signals.
	if strings.TrimSpace(result.Stderr+result.Stdout) == "" || sgeOutage.MatchString(said) || result.Code >= 124 {
		return result.Err()
	}
	// qsub's own code for "try again later".
	const tryAgain = 25
	refusal := Refusal{
		Message: strings.TrimSuffix(result.Words(), "\nExiting."),
		Full:    result.Code == tryAgain || sgeQuota.MatchString(said),
	}
	switch {
	case strings.Contains(said, "parallel environment"):
		refusal.Mend = "Set batch.parallel_environment to one that keeps a job's slots on one host."
	case strings.Contains(said, "resource"):
		refusal.Mend = "Give the site's own names for its resources in batch.memory_resource or batch.resource_spec."
	}
	return refusal
}

// Status gives no time left: qstat prints start times in a zone that it does not name.
func (sge) Status(ctx context.Context, run Run, refs []Ref) ([]Job, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	// These states include held jobs. Adding h would hide all that wait and are not held.
	listing, err := sgeList(ctx, run, "-s", "prs", "-g", "d")
	if err != nil {
		return nil, err
	}
	var jobs []Job
	var unexplained []string
	for _, task := range slices.Concat(listing.Started, listing.Pending) {
		if task.Name = nameIn(task.Name, refs); task.Name == "" {
			continue
		}
		job := task.job()
		if (job.State == Waiting || job.State == Impossible) && !slices.Contains(unexplained, job.Submission) {
			unexplained = append(unexplained, job.Submission)
		}
		jobs = append(jobs, job)
	}
	if len(unexplained) > 0 {
		// The states are true without their reasons, so a failure here loses nothing else.
		details, _ := run(ctx, "qstat", "-j", strings.Join(unexplained, ","))
		sgeExplain(jobs, sgeDetails(details.Stdout))
	}
	return jobs, nil
}

func (t sgeTask) job() Job {
	job := Job{ID: t.Number, Submission: t.Number, Name: t.Name, Index: 1}
	if index, err := strconv.Atoi(t.Index); err == nil {
		job.ID, job.Index = t.Number+"."+t.Index, index
	}
	switch {
	case strings.Contains(t.State, "d"):
		job.State = Ending
	case strings.ContainsAny(t.State, "rtsST"):
		job.State = Running
	case strings.Contains(t.State, "E"):
		job.State, job.Reason = Impossible, "in the error state "+t.State
	case strings.Contains(t.State, "h"):
		job.State, job.Reason = Held, "held, in the state "+t.State
	}
	return job
}

// sgeDetail is what qstat -j says of one submission.
type sgeDetail struct {
	// errors are by task index.
	errors     map[string]string
	scheduling []string
}

func sgeDetails(output string) map[string]*sgeDetail {
	details := map[string]*sgeDetail{}
	var current *sgeDetail
	var field, index, text string
	for line := range strings.SplitSeq(output, "\n") {
		if parts := sgeField.FindStringSubmatch(line); parts != nil {
			field, index, text = parts[1], parts[2], parts[3]
		} else if field == "scheduling info" && strings.HasPrefix(line, " ") {
			text = strings.TrimSpace(line)
		} else {
			field = ""
		}
		switch {
		case field == "job_number":
			current = &sgeDetail{errors: map[string]string{}}
			details[strings.TrimSpace(text)] = current
		case current == nil:
		case field == "error reason":
			current.errors[index] = sgeErrorStamp.ReplaceAllString(text, "")
		case field == "scheduling info" && !sgeNoise.MatchString(text):
			current.scheduling = append(current.scheduling, text)
		}
	}
	return details
}

func sgeExplain(jobs []Job, details map[string]*sgeDetail) {
	for i, job := range jobs {
		switch detail := details[job.Submission]; {
		case detail == nil:
		case job.State == Impossible:
			jobs[i].Reason = cmp.Or(detail.errors[strconv.Itoa(job.Index)], job.Reason)
		case job.State == Waiting:
			// The lines on the whole cluster come first, and those on this job last.
			jobs[i].Reason = strings.Join(detail.scheduling[max(0, len(detail.scheduling)-sgeReasonLines):], "; ")
		}
	}
}

// Gone asks twice at most: qstat names unknown ids only if it knows none of those asked for.
func (sge) Gone(ctx context.Context, run Run, ids []string) ([]string, error) {
	for asked := 0; asked < 2 && len(ids) > 0; asked++ {
		result, err := run(ctx, "qstat", "-j", strings.Join(ids, ","))
		if err != nil {
			return nil, err
		}
		if line := sgeUnknownJobs.FindStringSubmatch(result.Stderr + "\n" + result.Stdout); line != nil {
			return slices.DeleteFunc(strings.Split(line[1], ", "), func(id string) bool { return !slices.Contains(ids, id) }), nil
		}
		known := sgeDetails(result.Stdout)
		if result.Code != 0 || len(known) == 0 {
			return nil, result.Err()
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return known[id] != nil })
	}
	return nil, nil
}

func (sge) Cancel(ctx context.Context, run Run, jobs []Job) error {
	if len(jobs) == 0 {
		return nil
	}
	ids := make([]string, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	result, err := run(ctx, "qdel", ids...)
	if err != nil {
		return err
	}
	// qdel exits 1 for a job that has ended, and still deletes the others.
	said := result.Stderr + "\n" + result.Stdout
	if rest := sgeAlreadyEnded.ReplaceAllString(said, ""); rest != said && !sgeFailure.MatchString(rest) {
		return nil
	}
	return result.Err()
}
