package dialect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() { All["pbs"] = pbs{} }

// pbs is OpenPBS and PBS Professional. It reads qstat's text, not its JSON, which
// guesses types, can be malformed by a job's variables, and drops jobs without a word.
type pbs struct{}

// A command of PBS exits with the low byte of the server's error number.
const (
	pbsFinished   = 35
	pbsUnknownJob = 153
)

var (
	// pbsFull are qsub's codes for an array's size, and for quotas of jobs and of resources.
	pbsFull = []int{3, 38, 39, 198}
	// pbsRefused are its codes for a bad option or resource, a hook's veto, and a queue or account that
	// is closed to the job. Any other may have come after the server took the job.
	pbsRefused = []int{2, 4, 5, 6, 7, 12, 32, 40, 58, 59, 61, 69, 71,
		154, 155, 156, 159, 160, 166, 170, 173, 174, 175, 187, 188, 189, 191, 194, 197, 200, 201, 206}

	// pbsID matches a job or a whole array, and pbsTaskID an array's subjob.
	pbsID     = regexp.MustCompile(`^\d+(\[\])?\.[A-Za-z][\w.-]*$`)
	pbsTaskID = regexp.MustCompile(`^(\d+)\[(\d+)\](\..+)$`)
	// pbsPlain is text that needs no quoting, neither in a directive nor for the scp that returns output.
	pbsPlain = regexp.MustCompile(`^[\w./+-]+$`)

	pbsGone = regexp.MustCompile(`(?m)^qstat: (?:Unknown Job Id (\S+)$|(\S+) Job has finished)`)
	// pbsOver is what qdel says of a job that has ended, or is doing so.
	pbsOver = regexp.MustCompile(`^qdel: (Unknown Job Id|Job has finished|Request invalid for (state of job|finished array subjob))`)
)

func (pbs) Syntax() Syntax {
	return Syntax{
		Title:     "PBS",
		Prefix:    "#PBS",
		FirstWins: true,
		Index:     "${PBS_ARRAY_INDEX:-1}",
		Programs:  []string{"qsub", "qstat", "qdel", "qselect"},
		Reserved:  []string{"-N", "-J", "-o", "-e", "-j", "-k"},
		Sizing:    []string{"-l", "-q"},
		Walltime:  "walltime=",
		Site:      []string{"PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_BATCH_SERVICE_PORT"},
		Hidden:    []string{"PBS_DPREFIX"},
		Grace:     10 * time.Second,
	}
}

func (pbs) Directives(request Request) []string {
	lines := []string{"-S /bin/bash", "-m n"}
	if request.Queue != "" {
		lines = append(lines, "-q "+pbsQuote(request.Queue))
	}
	if request.Account != "" {
		lines = append(lines, "-A "+pbsQuote(request.Account))
	}
	resources := fmt.Sprintf("select=1:ncpus=%d:mem=%dmb", request.Cores, ceilDiv(request.Memory, mebibyte))
	if request.GPUs > 0 {
		resources += fmt.Sprintf(":ngpus=%d", request.GPUs)
	}
	return append(lines, "-l walltime="+clock(request.Walltime), "-l "+pbsQuote(cmp.Or(request.ResourceSpec, resources)))
}

// pbsQuote makes one word of a directive. qsub knows quotes and backslashes, and expands nothing.
func pbsQuote(word string) string {
	if !strings.ContainsAny(word, " \t\"'\\#$;") {
		return word
	}
	return `"` + strings.ReplaceAll(word, `"`, `"\""`) + `"`
}

func (pbs) Check(ctx context.Context, run Run, request Request) error {
	if strings.Contains(request.Queue, "@") {
		return nil // The queue is another server's.
	}
	queues, err := pbsList(ctx, run, "-Qf", "Queue: ")
	if err != nil {
		return err
	}
	servers, err := pbsList(ctx, run, "-Bf", "Server: ")
	if err != nil {
		return err
	}
	server := servers[0]
	name := cmp.Or(request.Queue, server.values["default_queue"])
	if name == "" {
		return nil // A hook may choose one.
	}
	var known []string
	for _, queue := range queues {
		if queue.name == name {
			return assumedUnless(request, pbsCheckLimits(request, queue, server))
		}
		known = append(known, queue.name)
	}
	return unknownQueue(name, known)
}

// pbsNeed is how much of one resource a request asks for.
type pbsNeed struct {
	resource, setting, shown, unit string
	amount                         int64
	parse                          func(string) (int64, bool)
}

func pbsNeeds(request Request) []pbsNeed {
	needs := []pbsNeed{{"walltime", "walltime", clock(request.Walltime), "", ceilDiv(request.Walltime, time.Second), pbsSeconds}}
	if request.ResourceSpec != "" {
		return needs
	}
	mebibytes := ceilDiv(request.Memory, mebibyte)
	needs = append(needs,
		pbsNeed{"ncpus", "cores", strconv.Itoa(request.Cores), " cores a job", int64(request.Cores), pbsCount},
		pbsNeed{"mem", "memory", fmt.Sprintf("%dmb", mebibytes), " of memory a job", mebibytes << 20, pbsBytes})
	if request.GPUs > 0 {
		needs = append(needs, pbsNeed{"ngpus", "gpus", strconv.Itoa(request.GPUs), " GPUs a job", int64(request.GPUs), pbsCount})
	}
	return needs
}

// pbsCheckLimits holds a routing queue to its own limits alone: where it sends a job is not certain.
func pbsCheckLimits(request Request, queue, server pbsRecord) error {
	routes := strings.EqualFold(queue.values["queue_type"], "Route")
	for _, need := range pbsNeeds(request) {
		refuse := func(rule, limit string) error {
			return Refusal{
				Message: fmt.Sprintf("%s %s%s, and %s is %s", rule, limit, need.unit, need.setting, need.shown),
				Mend:    "Change " + need.setting + ", or choose another batch.queue.",
			}
		}
		least := queue.values["resources_min."+need.resource]
		if limit, ok := need.parse(least); ok && need.amount < limit {
			return refuse("queue "+queue.name+" needs at least", least)
		}
		holder, most := "queue "+queue.name, queue.values["resources_max."+need.resource]
		if most == "" && !routes {
			holder, most = "server "+server.name, server.values["resources_max."+need.resource]
		}
		if limit, ok := need.parse(most); ok && need.amount > limit {
			return refuse(holder+" allows at most", most)
		}
	}
	return nil
}

func (pbs) Submit(ctx context.Context, run Run, submission Submission) (string, error) {
	// Without -f, qsub leaves a daemon of its own behind.
	args := []string{"-f", "-N", submission.Name}
	index := "1"
	if submission.Count > 1 {
		// An array must be rerunnable, whatever the site's default.
		args = append(args, "-J", fmt.Sprintf("1-%d", submission.Count), "-r", "y")
		index = "^array_index^"
	}
	output := "/dev/null"
	if pbsPlain.MatchString(submission.Output) {
		output = path.Join(submission.Output, submission.Name+"."+index)
	}
	// -k oed writes straight to that file where the site allows it, and never to the home folder.
	result, err := run(ctx, "qsub", append(args, "-j", "oe", "-k", "oed", "-o", output, submission.Script)...)
	if err != nil {
		return "", err
	}
	ids := pbsIDs(result.Stdout)
	if result.Code != 0 {
		full := slices.Contains(pbsFull, result.Code)
		// A site's wrapper may exit with the same codes for reasons of its own.
		if len(ids) == 0 && strings.Contains(result.Stderr, "qsub: ") && (full || slices.Contains(pbsRefused, result.Code)) {
			words, _, _ := strings.Cut(result.Words(), "\nusage: ")
			return "", Refusal{Message: words, Full: full}
		}
		return "", result.Err()
	}
	if len(ids) != 1 || strings.Contains(ids[0], "[]") != (submission.Count > 1) {
		return "", nil
	}
	return ids[0], nil
}

// pbsIDs returns the lines that are an id and nothing else.
func pbsIDs(output string) []string {
	var ids []string
	for line := range strings.Lines(output) {
		if id := strings.TrimSpace(line); pbsID.MatchString(id) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (pbs) Status(ctx context.Context, run Run, refs []Ref) ([]Job, error) {
	var hints []string
	for _, ref := range refs {
		if pbsID.MatchString(ref.ID) {
			hints = append(hints, ref.ID)
		}
	}
	records, err := pbsStat(ctx, run, hints)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, ref := range refs {
		if record, shown := records[ref.ID]; pbsID.MatchString(ref.ID) && (!shown || strings.Contains(record.values["Job_Name"], ref.Name)) {
			continue
		}
		result, err := run.succeed(ctx, "qselect", "-N", ref.Name)
		if err != nil {
			return nil, err
		}
		found = append(found, pbsIDs(result.Stdout)...)
	}
	more, err := pbsStat(ctx, run, found)
	if err != nil {
		return nil, err
	}
	maps.Copy(records, more)

	var jobs []Job
	for id, record := range records {
		if name := nameIn(record.values["Job_Name"], refs); name != "" && !strings.Contains(id, "[]") {
			job := pbsJob(record, records)
			job.Name = name
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int {
		return cmp.Or(cmp.Compare(a.Submission, b.Submission), cmp.Compare(a.Index, b.Index))
	})
	return jobs, nil
}

// pbsStat returns jobs, arrays and their subjobs by id. -E makes it one request to the server.
func pbsStat(ctx context.Context, run Run, ids []string) (map[string]pbsRecord, error) {
	records := map[string]pbsRecord{}
	if len(ids) == 0 {
		return records, nil
	}
	options := []string{"-f", "-w", "-t", "-E"}
	result, err := pbsAsk(ctx, run, options, ids)
	// Only this code shows that history is on. While it is off, -x hides even running jobs.
	if err == nil && result.Code == pbsFinished {
		result, err = pbsAsk(ctx, run, append(options, "-x"), ids)
	}
	if err != nil {
		return nil, err
	}
	for _, record := range pbsRecords(result.Stdout, "Job Id: ") {
		records[record.name] = record
	}
	return records, nil
}

// pbsAsk runs qstat on ids, of which some may have ended.
func pbsAsk(ctx context.Context, run Run, options, ids []string) (Result, error) {
	result, err := run(ctx, "qstat", slices.Concat(options, ids)...)
	if err != nil {
		return result, err
	}
	// Only the last id sets the code, so an outage before it shows in words alone.
	if (result.Code == pbsUnknownJob || result.Code == pbsFinished) && !strings.Contains(result.Stderr, "cannot connect") {
		return result, nil
	}
	return result, result.Err()
}

func pbsJob(record pbsRecord, records map[string]pbsRecord) Job {
	values := record.values
	job := Job{ID: record.name, Submission: record.name, Index: 1}
	if parts := pbsTaskID.FindStringSubmatch(record.name); parts != nil {
		job.Submission = parts[1] + "[]" + parts[3]
		job.Index, _ = strconv.Atoi(parts[2])
	}
	switch values["job_state"] {
	case "R", "S", "U":
		job.State, job.Left = Running, pbsLeft(values)
		// A deleted job stays in R for as long as it outlives TERM.
		if strings.Contains(values["comment"], " and terminated by ") {
			job.State, job.Reason = Ending, values["comment"]
		}
	case "E":
		job.State, job.Reason = Ending, pbsEnding(values)
	case "F", "X":
		job.State, job.Reason = Ended, pbsEnding(values)
	default:
		job.State, job.Reason = pbsWaiting(values, records[job.Submission].values)
	}
	return job
}

// pbsWaiting also reads the array, since its subjobs show Q even while it is held.
func pbsWaiting(job, array map[string]string) (State, string) {
	comment := cmp.Or(job["comment"], array["comment"])
	if strings.HasPrefix(comment, "Job Array Began") {
		comment = ""
	}
	switch {
	case job["job_state"] == "H" || array["job_state"] == "H":
		held := "held, with Hold_Types " + cmp.Or(strings.TrimPrefix(job["Hold_Types"], "n"), array["Hold_Types"])
		// The scheduler's last word stays on a job that is held afterwards.
		if comment != "" && !strings.HasPrefix(comment, "Not Running:") {
			held += ": " + comment
		}
		return Held, held
	case strings.HasPrefix(comment, "Can Never Run:"):
		return Impossible, comment
	}
	return Waiting, comment
}

// pbsLeft may be up to a poll of the node too long. The start time would not do: it has no zone.
func pbsLeft(job map[string]string) time.Duration {
	limit, limited := pbsSeconds(job["Resource_List.walltime"])
	used, counted := pbsSeconds(job["resources_used.walltime"])
	if !limited || !counted {
		return 0
	}
	return time.Duration(max(limit-used, 1)) * time.Second
}

func pbsEnding(job map[string]string) string {
	comment := job["comment"]
	status, err := strconv.Atoi(job["Exit_status"])
	// With this comment the server has forgotten the subjob, and makes up its status.
	if err != nil || comment == "Subjob finished" {
		return comment
	}
	words := fmt.Sprintf("exited with code %d", status)
	switch excess := map[int]string{-24: "cores", -25: "cores", -26: "virtual memory", -27: "memory", -28: "CPU time", -29: "walltime"}[status]; {
	case excess != "":
		words = "killed for exceeding its " + excess
	case status < 0:
		words = fmt.Sprintf("PBS could not run it, with Exit_status %d", status)
	case status > 256:
		words = fmt.Sprintf("killed by signal %d", status-256)
	}
	return strings.TrimSuffix(words+": "+comment, ": ")
}

func (pbs) Gone(ctx context.Context, run Run, ids []string) ([]string, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !pbsID.MatchString(id) })
	if len(ids) == 0 {
		return nil, nil
	}
	// With -E, the server would say nothing of the missing ids as long as it knew one.
	result, err := pbsAsk(ctx, run, []string{"-f", "-w"}, ids)
	if err != nil {
		return nil, err
	}
	said := pbsGone.FindAllStringSubmatch(result.Stderr, -1)
	return slices.DeleteFunc(ids, func(id string) bool {
		// qstat may add the domain to the server's name.
		return !slices.ContainsFunc(said, func(match []string) bool { return strings.HasPrefix(match[1]+match[2]+".", id+".") })
	}), nil
}

func (pbs) Cancel(ctx context.Context, run Run, jobs []Job) error {
	var ids []string
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	result, err := run(ctx, "qdel", ids...)
	if err != nil {
		return err
	}
	excused := false
	for line := range strings.Lines(result.Stderr) {
		if pbsOver.MatchString(line) {
			excused = true
		} else if strings.HasPrefix(line, "qdel: ") || strings.Contains(line, "connect to") {
			return result.Err()
		}
	}
	if excused {
		return nil
	}
	return result.Err()
}

// pbsRecord is one job, queue or server in the full output of qstat.
type pbsRecord struct {
	name   string
	values map[string]string
}

// pbsList returns all queues or servers, of which there is at least one.
func pbsList(ctx context.Context, run Run, option, heading string) ([]pbsRecord, error) {
	result, err := run.succeed(ctx, "qstat", option)
	if err != nil {
		return nil, err
	}
	records := pbsRecords(result.Stdout, heading)
	if len(records) == 0 {
		return nil, fmt.Errorf("qstat %s did not answer as PBS does: %s", option, result.Words())
	}
	return records, nil
}

func pbsRecords(output, heading string) []pbsRecord {
	var records []pbsRecord
	// A long value goes on after a tab on the next line.
	for line := range strings.SplitSeq(strings.ReplaceAll(strings.ToValidUTF8(output, "?"), "\n\t", ""), "\n") {
		if name, ok := strings.CutPrefix(line, heading); ok {
			records = append(records, pbsRecord{strings.TrimSpace(name), map[string]string{}})
		} else if key, value, ok := strings.Cut(line, " = "); ok && len(records) > 0 && strings.HasPrefix(key, "    ") {
			// The first value counts, should one of a job's variables hold such a line.
			values, key := records[len(records)-1].values, strings.TrimSpace(key)
			values[key] = cmp.Or(values[key], strings.TrimSpace(value))
		}
	}
	return records
}

func pbsCount(text string) (int64, bool) {
	count, err := strconv.ParseInt(text, 10, 64)
	return count, err == nil
}

// pbsSeconds reads [[HH:]MM:]SS.
func pbsSeconds(text string) (int64, bool) {
	var seconds int64
	for part := range strings.SplitSeq(text, ":") {
		count, ok := pbsCount(part)
		if !ok {
			return 0, false
		}
		seconds = seconds*60 + count
	}
	return seconds, true
}

// pbsBytes reads a size such as 60gb, whose units are binary.
func pbsBytes(text string) (int64, bool) {
	text = strings.TrimSuffix(strings.ToLower(text), "b")
	for power, prefix := range []string{"k", "m", "g", "t", "p"} {
		if number, ok := strings.CutSuffix(text, prefix); ok {
			count, ok := pbsCount(number)
			return count << (10 * (power + 1)), ok
		}
	}
	return pbsCount(text)
}
