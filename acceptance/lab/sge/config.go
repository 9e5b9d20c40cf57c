//go:build linux

package sge

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const gpuResource = `name gpu
shortcut gpu
type INT
relop <=
requestable YES
consumable JOB
default 0
urgency 0
`

const parallelEnvironment = `pe_name smp
slots 9999
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule $pe_slots
control_slaves FALSE
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
`

var computeNode = fmt.Sprintf(`hostname %s
load_scaling NONE
complex_values gpu=%d
user_lists NONE
xuser_lists NONE
projects NONE
xprojects NONE
usage_scaling NONE
report_variables NONE
`, sandbox.NodeName, login.GPUs)

var schedulerSettings = map[string]string{
	"schedule_interval":    "0:0:1",
	"flush_submit_sec":     "1",
	"flush_finish_sec":     "1",
	"schedd_job_info":      "true",
	"queue_sort_method":    "seqno",
	"job_load_adjustments": "NONE",
}

func queueSettings(name string, rank, slots int, walltime string) map[string]string {
	return map[string]string{
		"qname": name, "seq_no": strconv.Itoa(rank), "slots": strconv.Itoa(slots), "h_rt": walltime,
		"hostlist": sandbox.NodeName, "pe_list": "smp", "load_thresholds": "NONE", "tmpdir": jobTempDir,
		// The time between the warning of qsub -notify and the kill.
		"notify": "00:00:05",
	}
}

// configure tells a running master about the nodes and queues.
func configure(ctx context.Context) error {
	scheduler, err := exec.CommandContext(ctx, "qconf", "-ssconf").Output()
	if err != nil {
		return fmt.Errorf("reading the scheduler's settings: %w", err)
	}
	queue, err := exec.CommandContext(ctx, "qconf", "-sq").Output()
	if err != nil {
		return fmt.Errorf("reading the template of a queue: %w", err)
	}
	for _, object := range []struct{ option, text string }{
		{"-Msconf", amend(string(scheduler), schedulerSettings)},
		{"-Ae", computeNode},
		{"-Ap", parallelEnvironment},
		{"-Aq", amend(string(queue), queueSettings("normal", 0, login.Cores, "INFINITY"))},
		{"-Aq", amend(string(queue), queueSettings("node28", 1, 28, "48:00:00"))},
	} {
		const path = runDir + "/object"
		if err := sandbox.WriteFiles(map[string]string{path: object.text}); err != nil {
			return err
		}
		if err := sandbox.Do(ctx, "qconf", object.option, path); err != nil {
			return err
		}
	}
	return sandbox.Do(ctx, "qconf", "-as", sandbox.NodeName+","+strings.Join(login.Nodes, ","))
}

// amend replaces values in Grid Engine's lines of "name value".
func amend(text string, values map[string]string) string {
	var amended strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		name, _, _ := strings.Cut(line, " ")
		if value, ok := values[name]; ok {
			line = name + " " + value
		}
		amended.WriteString(line + "\n")
	}
	return amended.String()
}
