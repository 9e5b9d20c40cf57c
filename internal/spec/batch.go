package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Defaults on a batch system.
const (
	DefaultWalltime       Duration = "1h"
	DefaultHeadWalltime   Duration = "8h"
	DefaultStatusInterval Duration = "10s"
	DefaultMaxQueued               = 100
	minWalltime                    = 30 * time.Second
)

// Job is what users may set on the job of a head or of a replica.
type Job struct {
	Queue          string   `json:"queue,omitempty"`
	Account        string   `json:"account,omitempty"`
	Walltime       Duration `json:"walltime,omitempty"`
	ResourceSpec   string   `json:"resource_spec,omitempty"`
	Directives     []string `json:"directives,omitempty"`
	SkipDirectives []string `json:"skip_directives,omitempty"`
	SubmitCommand  []string `json:"submit_command,omitempty"`

	MemoryPerCPU        bool   `json:"memory_per_cpu,omitempty"`
	MemoryResource      string `json:"memory_resource,omitempty"`
	ParallelEnvironment string `json:"parallel_environment,omitempty"`
}

// Node is how a head or a replica settles on the machine that it gets.
type Node struct {
	Interface string    `json:"interface,omitempty"`
	PortRange PortRange `json:"port_range,omitempty"`
	// Prologue is lines of Bash.
	Prologue []string `json:"prologue,omitempty"`
}

// BatchCluster is a cluster's settings on a batch system.
type BatchCluster struct {
	Node
	StatusInterval Duration `json:"status_interval,omitempty"`
	// Commands stand in for the system's own, by name.
	Commands map[string][]string `json:"commands,omitempty"`
	// HeadJob is nil for a head on the login node.
	HeadJob *HeadJob `json:"head_job,omitempty"`
}

// HeadJob runs the head as a job of its own.
type HeadJob struct {
	Job
	Cores  int  `json:"cores,omitempty"`
	Memory Size `json:"memory,omitempty"`
}

// BatchPool is a pool's settings on a batch system.
type BatchPool struct {
	Job
	Node
	ScratchDirectory string `json:"scratch_directory,omitempty"`
	MaxQueued        int    `json:"max_queued,omitempty"`
}

// OnBatch returns the cluster's settings, with defaults filled in and one spelling for each value.
func (c *Cluster) OnBatch() BatchCluster {
	b := *cmp.Or(c.Batch, &BatchCluster{})
	b.Node, b.StatusInterval = b.meaning(), cmp.Or(b.StatusInterval, DefaultStatusInterval).respelled()
	if head := b.HeadJob; head != nil {
		b.HeadJob = &HeadJob{
			Job: head.meaning(DefaultHeadWalltime), Cores: max(1, head.Cores),
			Memory: cmp.Or(head.Memory, DefaultHeadMemory).respelled(),
		}
	}
	return b
}

// OnBatch is the same for a pool.
func (p *Pool) OnBatch() BatchPool {
	b := *cmp.Or(p.Batch, &BatchPool{})
	return BatchPool{
		Job: b.Job.meaning(DefaultWalltime), Node: b.Node.meaning(),
		ScratchDirectory: strings.TrimSpace(b.ScratchDirectory), MaxQueued: cmp.Or(b.MaxQueued, DefaultMaxQueued),
	}
}

func (j Job) meaning(walltime Duration) Job {
	for _, text := range []*string{&j.Queue, &j.Account, &j.ResourceSpec, &j.MemoryResource, &j.ParallelEnvironment} {
		*text = strings.TrimSpace(*text)
	}
	j.Walltime = cmp.Or(j.Walltime, walltime).respelled()
	j.Directives, j.SkipDirectives = tidy(j.Directives), tidy(j.SkipDirectives)
	return j
}

func (n Node) meaning() Node {
	n.Interface = strings.TrimSpace(n.Interface)
	n.Prologue = tidy([]string{strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.Join(n.Prologue, "\n"))})
	n.PortRange = n.PortRange.respelled()
	return n
}

func tidy(lines []string) (tidied []string) {
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			tidied = append(tidied, line)
		}
	}
	return tidied
}

var batchWord = regexp.MustCompile(`^[A-Za-z0-9_.*-]*$`)

func (j Job) validate(f *faults, at string) {
	for _, setting := range [][2]string{{"queue", j.Queue}, {"account", j.Account}} {
		if f.check(at+setting[0], checkDirective(setting[1])) && strings.ContainsAny(setting[1], `"'\`) {
			f.check(at+setting[0], fmt.Errorf("%q holds a quote or a backslash, which batch systems read in different ways; remove it", setting[1]))
		}
	}
	for _, setting := range [][2]string{{"memory_resource", j.MemoryResource}, {"parallel_environment", j.ParallelEnvironment}} {
		if !batchWord.MatchString(strings.TrimSpace(setting[1])) {
			f.check(at+setting[0], fmt.Errorf("%q is not a name; give the name alone, and cores and memory set the amount", setting[1]))
		}
	}
	if j.Walltime != "" {
		f.check(at+"walltime", checkDuration(j.Walltime, minWalltime))
	}
	f.check(at+"resource_spec", checkDirective(j.ResourceSpec))
	for _, directive := range j.Directives {
		f.check(at+"directives", checkDirective(directive))
	}
	if len(j.SubmitCommand) > 0 {
		f.check(at+"submit_command", checkCommand(j.SubmitCommand))
	}
}

func checkDirective(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return fmt.Errorf("%q holds a newline or another control character, and a directive is one line; remove it", text)
	}
	return nil
}

func checkCommand(words []string) error {
	switch {
	case len(words) == 0 || strings.TrimSpace(words[0]) == "":
		return errors.New(`it names no program; write it like ["my-sbatch", "--flag"]`)
	case !strings.HasPrefix(words[0], "/") && strings.ContainsAny(words[0], " \t\r\n/"):
		return fmt.Errorf(`%q is not a program's name or whole path; write each word apart, like ["my-sbatch", "--flag"]`, words[0])
	}
	return nil
}

func (n Node) validate(f *faults) {
	if slices.ContainsFunc(n.Prologue, func(line string) bool { return strings.ContainsRune(line, 0) }) {
		f.check("batch.prologue", errors.New("it holds a NUL character, which no script can; remove it"))
	}
}

func (b *BatchCluster) validate(f *faults) {
	b.Node.validate(f)
	f.check("batch.port_range", b.PortRange.checkForHead())
	if b.StatusInterval != "" {
		f.check("batch.status_interval", checkDuration(b.StatusInterval, time.Second))
	}
	for _, program := range slices.Sorted(maps.Keys(b.Commands)) {
		f.check("batch.commands", checkCommand(b.Commands[program]))
	}
	if head := b.HeadJob; head != nil {
		head.validate(f, "batch.head_job.")
		f.check("batch.head_job.cores", checkRange(head.Cores, 0, maxCores))
		f.check("batch.head_job.memory", checkHeadMemory(head.Memory))
	}
}

func (b *BatchPool) validate(f *faults, processes int) {
	b.Job.validate(f, "batch.")
	b.Node.validate(f)
	if ports, err := b.PortRange.Parse(); f.check("batch.port_range", err) && ports.First != 0 && ports.Last-ports.First+1 < 2*processes {
		f.conflict("batch.port_range", []string{"cores", "processes", "gpus"},
			"a replica of %s listens on %d ports; widen the range", Count(processes, "worker"), 2*processes)
	}
	if dir := strings.TrimSpace(b.ScratchDirectory); dir != "" && !strings.HasPrefix(dir, "/") {
		f.check("batch.scratch_directory", fmt.Errorf(`%q is not a whole path, and variables in it are not expanded; `+
			`the default is $TMPDIR, which a prologue line such as "export TMPDIR=$SCRATCH" can set`, dir))
	}
	f.check("batch.max_queued", checkRange(b.MaxQueued, 0, MaxReplicas))
}
