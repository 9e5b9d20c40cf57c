//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const recordings = "../../../../internal/backend/batch/dialect/testdata/pbs"

var (
	indexRow = regexp.MustCompile("(?m)^\\| (\\S+) \\| `(.+?)` \\| (\\d+) \\|")
	// notReplayed are the cases of job history, tables, a job's variables, and other things that the stand-in lacks.
	notReplayed = regexp.MustCompile(`^(hist-|json-|limits-|wide-(finished|variables)|restart-|walltime-)|table$|` +
		`^(version|nodes-json|stat-mixed-text|stat-exiting|array-stat-subjob-done|array-stat-size1-step)$`)
	// compared are the attributes that a driver reads.
	compared = regexp.MustCompile(`^(Job_Name|Job_Owner|job_state|queue|Hold_Types|comment|Resource_List\.(ncpus|walltime|select)|` +
		`queue_type|enabled|started|resources_(min|max)\..*|default_queue|max_array_size|job_history_enable)$`)
	clockTime = regexp.MustCompile(`\w{3} \w{3} \d\d at \d\d:\d\d`)
)

// before brings the server to where the recorded one was, ahead of the named case.
var before = map[string]func(s *site){
	"submit-queue-disabled": func(s *site) { s.manage("set queue node28 enabled = False") },
	"submit-max-queued": func(s *site) {
		s.manage("set queue node28 enabled = True")
		s.manage("set queue workq max_queued = [u:PBS_GENERIC=1]")
		s.submit(12, "-h job.sh")
	},
	"submit-array-max-queued": func(s *site) { s.do("qdel 12") },
	"stat-never-mem": func(s *site) {
		s.manage("unset queue workq max_queued")
		s.submit(13, "-q node28 -l select=1:ncpus=28:mem=999gb job.sh", "-l select=1:ncpus=999 job.sh",
			"-l select=2:ncpus=1 -l place=scatter job.sh", "-l select=1:ncpus=100 job.sh", "-h job.sh")
	},
	"nohist-stat-finished": (*site).deleteAll,
	"del-running-traps-term": func(s *site) {
		s.killDelay *= 10
		s.submitStubborn(26, "")
	},
	"array-submit":           func(s *site) { s.submit(27, "job.sh") },
	"array-del-subjobs":      func(s *site) { s.killDelay /= 10 },
	"array-del-subjob-again": func(s *site) { s.awaitEnd("28[0]") },
	"wide-states": func(s *site) {
		s.deleteAll()
		s.name, s.capacity = "lab", amounts{"ncpus": 512}
		s.manage("create queue normal queue_type = Execution, enabled = True, started = True")
		s.manage("set server default_queue = normal")
		s.submit(0, "-N running -l walltime=01:00:00 job.sh", "-N array -J 1-3 -l select=1:ncpus=300 job.sh",
			"-N never -J 1-2 -l select=1:ncpus=999 job.sh", "-N held -h -J 1-2 job.sh", "-N unstartable -o missing/x job.sh")
		s.submitStubborn(5, "-N deleted")
		s.submit(6, "-N busy -l select=1:ncpus=400 job.sh")
		s.do("qdel 1[1]")
		s.awaitEnd("1[1]")
		s.killDelay *= 10
		s.do("qdel 5")
	},
}

func (s *site) submit(number int, arguments ...string) {
	s.nextNumber = number
	for _, line := range arguments {
		s.do("qsub " + line)
	}
}

// submitStubborn starts a job that ignores TERM.
func (s *site) submitStubborn(number int, options string) {
	s.write("stubborn.sh", "#!/bin/bash\ntrap '' TERM\necho $PBS_JOBID >ready\nexec sleep 600\n")
	s.submit(number, options+" stubborn.sh")
	s.await("the trap", func() bool { return strings.HasPrefix(s.read("ready"), strconv.Itoa(number)+".") })
}

func (s *site) awaitEnd(subjob string) {
	s.await(subjob, func() bool { return strings.Contains(s.do("qstat -f "+subjob), "job_state = X") })
}

func TestAnswersAsOpenPBSDid(t *testing.T) {
	s := newSite(t)
	replayed := 0
	for _, row := range indexRow.FindAllStringSubmatch(recorded(t, "INDEX.md"), -1) {
		name, line := row[1], row[2]
		if notReplayed.MatchString(name) {
			continue
		}
		if prepare := before[name]; prepare != nil {
			prepare(s)
		}
		var got reply
		wantOut := recorded(t, name+".out")
		if strings.HasPrefix(name, "down-") {
			// With no server, the stand-in also leaves out the JSON that holds nothing.
			got, wantOut = call(filepath.Join(s.home, "none"), s.name, request{Program: strings.Fields(line)[0]}), ""
		} else {
			got = s.as("alice", line)
		}
		wantErr, _, _ := strings.Cut(recorded(t, name+".err"), "usage: ")
		if strconv.Itoa(got.Code) != row[3] || got.Stderr != wantErr {
			t.Errorf("%s: exit %d, %q; want %s, %q", name, got.Code, got.Stderr, row[3], wantErr)
		}
		if got, want := essentials(t, got.Stdout), essentials(t, wantOut); !maps.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, want)
		}
		replayed++
	}
	if replayed < 70 {
		t.Errorf("only %d cases were replayed", replayed)
	}
}

func recorded(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(recordings, name))
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return string(text)
}

// essentials returns the compared attributes of each record, or the whole of an output that has no records.
func essentials(t *testing.T, output string) map[string]string {
	found := map[string]string{}
	keep := func(record, name, value string) {
		if compared.MatchString(name) {
			found[record+" "+name] = clockTime.ReplaceAllString(value, "TIME")
		}
	}
	switch {
	case strings.HasPrefix(output, "{"):
		var document struct{ Jobs, Queue, Server map[string]map[string]any }
		if err := json.Unmarshal([]byte(output), &document); err != nil {
			t.Fatal(err)
		}
		for key, records := range map[string]map[string]map[string]any{"Jobs": document.Jobs, "Queue": document.Queue, "Server": document.Server} {
			found[key] = fmt.Sprint(records != nil)
			for record, attributes := range records {
				for name, value := range attributes {
					keep(record, name, fmt.Sprintf("%#v", value))
					resources, _ := value.(map[string]any)
					for resource, value := range resources {
						keep(record, name+"."+resource, fmt.Sprintf("%#v", value))
					}
				}
			}
		}
	case strings.Contains(output, " = "):
		record := ""
		for line := range strings.SplitSeq(strings.ReplaceAll(output, "\n\t", ""), "\n") {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), " = "); ok {
				keep(record, name, value)
			} else {
				record = line
			}
		}
	default:
		found["output"] = output
	}
	return found
}
