// Package dialect speaks to batch systems through their own commands. A dialect
// translates and remembers nothing. Each is one file, which registers itself.
package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// All holds each dialect under the name of its provider block, which also starts its ids.
var All = map[string]Dialect{}

// Dialect is one batch system.
type Dialect interface {
	Syntax() Syntax
	// Directives returns the lines that ask for a request, without their prefix.
	Directives(request Request) []string
	// Check returns a Refusal that names the limit of the queue which a request breaks.
	// It refuses only what is certain: the system itself has the last word.
	Check(ctx context.Context, run Run, request Request) error
	// Submit returns the system's id for the job, or "" if it was accepted but the output
	// shows none. After any error but a Refusal, the job may or may not exist.
	Submit(ctx context.Context, run Run, submission Submission) (id string, err error)
	// Status returns the user's own jobs that have one of the names, each task of
	// an array apart. The number of commands that it runs does not grow with the jobs.
	// A job that it leaves out need not be gone.
	Status(ctx context.Context, run Run, refs []Ref) ([]Job, error)
	// Gone returns those of some ids from Submit that the system says, in so many words, have ended or do not exist.
	Gone(ctx context.Context, run Run, ids []string) ([]string, error)
	// Cancel ends jobs that Status returned. One that has ended meanwhile is no error.
	Cancel(ctx context.Context, run Run, jobs []Job) error
}

// Syntax is what the backend must know of a system to write its job scripts.
type Syntax struct {
	// Title is the system's name in docs, such as "Grid Engine".
	Title string
	// Prefix starts a directive.
	Prefix string
	// FirstWins means that of two directives for one thing the first counts, and not the last.
	FirstWins bool
	// Opening is Bash that each script starts with.
	Opening []string
	// Index is Bash that expands to a task's index in its array, from 1. Outside an array it gives 1.
	Index string
	// Programs are all the commands that the dialect runs. The first three submit, list and cancel.
	Programs []string
	// Reserved are the options that Submit sets, or that would keep it or Status from working.
	Reserved []string
	// Sizing are the options with which a user's directive could change what Check assumes.
	Sizing []string
	// Unwritable are the characters that a queue or an account cannot hold, beside quotes and backslashes.
	Unwritable string
	// Walltime, if set, starts the request for one within a list of resources.
	Walltime string
	// Settings are those optional attributes of a pool's batch that only some dialects follow.
	Settings []string
	// Site are the variables that tell the commands where the system is.
	Site []string
	// Hidden are prefixes of the other variables, that would change what the commands do.
	Hidden []string
	// Grace is how long a job usually has between the signal that announces its end and the kill.
	Grace time.Duration
}

// Request is what one job needs. Only Cores, Memory and Walltime are always set.
type Request struct {
	Queue, Account string
	Walltime       time.Duration
	Cores, GPUs    int
	// Memory is in bytes, for the whole job. A dialect rounds it up.
	Memory int64
	// ResourceSpec, if set, is asked for in place of Cores, GPUs and Memory.
	ResourceSpec string

	MemoryPerCPU        bool   // the setting memory_per_cpu
	MemoryResource      string // the setting memory_resource
	ParallelEnvironment string // the setting parallel_environment
}

// Submission is one job, or an array of Count like ones.
type Submission struct {
	// Name is unique to this submission, and has only letters, digits and hyphens.
	Name  string
	Count int
	// Script is the path of the job script.
	Script string
	// Output is a folder for what the system itself writes to a task's output, in the
	// file NAME.INDEX. The script sends its own output elsewhere. A dialect
	// whose system cannot write there safely discards that output.
	Output string
}

// Ref names a submission. Its ID is only a hint, and may be empty or wrong.
type Ref struct{ Name, ID string }

// nameIn returns the longest of the Refs' names that a job's has in it, or "". Sites may add to a name.
func nameIn(jobName string, refs []Ref) (name string) {
	for _, ref := range refs {
		if len(ref.Name) > len(name) && strings.Contains(jobName, ref.Name) {
			name = ref.Name
		}
	}
	return name
}

// State is where a job stands.
type State int

// The states of a job.
const (
	Waiting State = iota
	// Held jobs wait for a person, not for capacity.
	Held
	// Impossible jobs were accepted, but can never run.
	Impossible
	Running
	// Ending jobs have been told to end, and may still run.
	Ending
	Ended
)

// Job is one job, or one task of an array.
type Job struct {
	// ID names this task alone, and Submission all of its array, as Submit does.
	ID, Submission string
	Name           string
	// Index starts at 1, which is also that of a job outside an array.
	Index int
	State State
	// Reason is the system's own word on why it waits or how it ended.
	Reason string
	// Left is the walltime that a running job still has, or 0 if the system does not say.
	Left time.Duration
}

// Refusal is a submission that the system will not take.
type Refusal struct {
	Message string
	// Mend says which setting to change, if that is known.
	Mend string
	// Full means that fewer jobs, or the same ones later, may be taken.
	Full bool
	// Assumed means that the limit is the default queue's, from which a site may route the job.
	Assumed bool
}

func (r Refusal) Error() string { return r.Message }

func unknownQueue(name string, known []string) Refusal {
	return Refusal{
		Message: fmt.Sprintf("there is no queue %s; the queues are %s", name, strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", ")),
		Mend:    "Set batch.queue to one of them.",
	}
}

// overLimit refuses a setting that is above what a queue allows, or with no name, all queues.
func overLimit(queue, setting string, limit, asked any) Refusal {
	rule, mend := "the queues allow", "Lower "+setting+"."
	if queue != "" {
		rule, mend = "queue "+queue+" allows", "Lower "+setting+", or choose another batch.queue."
	}
	return Refusal{Message: fmt.Sprintf("%s at most %v, and %s is %v", rule, limit, strings.TrimPrefix(setting, "batch."), asked), Mend: mend}
}

// assumedUnless marks a Refusal of Check as Assumed, unless the request names its queue.
func assumedUnless(request Request, err error) error {
	if refusal, ok := errors.AsType[Refusal](err); ok && request.Queue == "" {
		refusal.Assumed = true
		return refusal
	}
	return err
}

// Run runs one of Syntax.Programs as the user. Its error is for a command that did not run to its end.
type Run func(ctx context.Context, program string, args ...string) (Result, error)

// Result is how a command ended.
type Result struct {
	Program        string
	Stdout, Stderr string
	Code           int
}

// Words is what the command said of its failure.
func (r Result) Words() string {
	return cmp.Or(strings.TrimSpace(r.Stderr), strings.TrimSpace(r.Stdout), "it printed nothing")
}

// lines keeps those of the output that match, so that a banner's words are not taken for the command's.
func (r Result) lines(own *regexp.Regexp) string {
	return strings.Join(own.FindAllString(r.Stderr+"\n"+r.Stdout, -1), "\n")
}

// Err is nil if the command exited with 0.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return fmt.Errorf("%s exited with code %d: %s", r.Program, r.Code, r.Words())
}

// succeed is run for a command whose every failure is an error.
func (run Run) succeed(ctx context.Context, program string, args ...string) (Result, error) {
	result, err := run(ctx, program, args...)
	return result, errors.Join(err, result.Err())
}

const mebibyte = 1 << 20

// ceilDiv rounds up, since a job must get no less than it needs.
func ceilDiv[T ~int64](amount, unit T) int64 { return int64((amount + unit - 1) / unit) }

// clock prints a walltime as HH:MM:SS, with as many hours as it takes.
func clock(d time.Duration) string {
	seconds := ceilDiv(d, time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
