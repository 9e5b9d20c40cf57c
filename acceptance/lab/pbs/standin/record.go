//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const commentTime = "Mon Jan 02 at 15:04"

// record is one job, queue or server as qstat shows it. An empty attribute is left out.
type record struct {
	name       string
	attributes map[string]string
}

func (j *job) records(withSubjobs bool) []record {
	if !j.isArray {
		return []record{j.tasks[0].record()}
	}
	records := []record{j.record()}
	if withSubjobs {
		for _, t := range j.tasks {
			records = append(records, t.record())
		}
	}
	return records
}

func (j *job) record() record {
	attributes := map[string]string{
		"Job_Name": j.name, "Job_Owner": j.owner.Username + "@" + j.origin.Host, "job_state": j.state(),
		"queue": j.queue.name, "Account_Name": j.account, "Hold_Types": cmp.Or(j.hold, "n"),
		"Resource_List.select": j.selection, "comment": j.comment, "Submit_arguments": strings.Join(j.origin.Args, " "),
	}
	for resource, amount := range j.needs {
		attributes["Resource_List."+resource] = formatAmount(resource, amount)
	}
	// Once an array has begun, it no longer says why the rest of it waits.
	if first := slices.IndexFunc(j.tasks, func(t *task) bool { return !t.started.IsZero() }); first >= 0 {
		attributes["comment"] = "Job Array Began at " + j.tasks[first].started.Format(commentTime)
	}
	return record{j.id(), attributes}
}

func (t *task) record() record {
	j := t.job
	attributes := j.record().attributes
	if j.isArray {
		attributes["job_state"] = t.state
	}
	switch t.state {
	case "R":
		attributes["resources_used.walltime"] = formatAmount("walltime", int64(time.Since(t.started).Seconds()))
		attributes["comment"] = fmt.Sprintf("Job run at %s on (%s:ncpus=%d)", t.started.Format(commentTime), j.server, j.needs["ncpus"])
		if j.isArray {
			delete(attributes, "Hold_Types")
		}
		if t.stopped != "" {
			attributes["comment"] += " and " + t.stopped
		}
	case "X":
		attributes["comment"], attributes["Exit_status"] = "Subjob finished", "1"
	}
	return record{t.id(), attributes}
}

func formatText(heading string, records []record) string {
	var text strings.Builder
	for _, r := range records {
		fmt.Fprintf(&text, "%s: %s\n", heading, r.name)
		for _, name := range slices.Sorted(maps.Keys(r.attributes)) {
			if value := r.attributes[name]; value != "" {
				fmt.Fprintf(&text, "    %s = %s\n", name, value)
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

// formatJSON has no key at all when there are no records, whatever the cause.
func formatJSON(server, key string, records []record) string {
	document := map[string]any{"timestamp": time.Now().Unix(), "pbs_server": server}
	for _, r := range records {
		object := child(child(document, key), r.name)
		for name, value := range r.attributes {
			if value == "" {
				continue
			}
			holder := object
			if list, resource, ok := strings.Cut(name, "."); ok {
				holder, name = child(object, list), resource
			}
			holder[name] = value
			if number, err := strconv.Atoi(value); err == nil && name != "Job_Name" && name != "Account_Name" {
				holder[name] = number
			}
		}
	}
	text, _ := json.MarshalIndent(document, "", "\t")
	return string(text) + "\n"
}

func child(parent map[string]any, key string) map[string]any {
	if parent[key] == nil {
		parent[key] = map[string]any{}
	}
	return parent[key].(map[string]any)
}
