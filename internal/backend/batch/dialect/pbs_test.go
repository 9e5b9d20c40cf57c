package dialect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// pbsRecorded returns a recorded answer. One in JSON is put in the text form of the same attributes.
func pbsRecorded(t *testing.T, name string) Result {
	t.Helper()
	read := func(file string) string {
		text, _ := os.ReadFile("testdata/pbs/" + file)
		return string(text)
	}
	row := regexp.MustCompile("(?m)^\\| " + name + " \\| `(\\w+).*?` \\| (\\d+) \\|").FindStringSubmatch(read("INDEX.md"))
	if row == nil {
		t.Fatalf("there is no recording %s", name)
	}
	result := Result{Program: row[1], Stdout: read(name + ".out"), Stderr: read(name + ".err")}
	result.Code, _ = strconv.Atoi(row[2])
	var document struct{ Jobs map[string]map[string]any }
	if json.Unmarshal([]byte(result.Stdout), &document) != nil {
		return result
	}
	var text strings.Builder
	for id, attributes := range document.Jobs {
		fmt.Fprintf(&text, "Job Id: %s\n", id)
		for name, value := range attributes {
			resources, isList := value.(map[string]any)
			if !isList {
				fmt.Fprintf(&text, "    %s = %v\n", name, value)
			}
			for resource, value := range resources {
				fmt.Fprintf(&text, "    %s.%s = %v\n", name, resource, value)
			}
		}
	}
	result.Stdout = text.String()
	return result
}

// pbsReplay gives the answers in turn, each a Result or a recording's name, and notes the commands.
func pbsReplay(t *testing.T, answers ...any) (Run, *[]string) {
	var commands []string
	t.Cleanup(func() {
		if len(commands) != len(answers) {
			t.Errorf("ran %q, want %d commands", commands, len(answers))
		}
	})
	return func(_ context.Context, program string, args ...string) (Result, error) {
		if commands = append(commands, program+" "+strings.Join(args, " ")); len(commands) > len(answers) {
			return Result{}, errors.New("one command too many")
		}
		switch answer := answers[len(commands)-1].(type) {
		case string:
			return pbsRecorded(t, answer), nil
		case error:
			return Result{}, answer
		default:
			return answer.(Result), nil
		}
	}, &commands
}

func TestPBSDirectives(t *testing.T) {
	request := Request{Queue: "node28", Account: "a $b #c", Cores: 28, GPUs: 2, Memory: 24e9, Walltime: 49*time.Hour + time.Millisecond}
	want := []string{"-S /bin/bash", "-m n", "-q node28", `-A "a $b #c"`, "-l walltime=49:00:01", "-l select=1:ncpus=28:mem=22889mb:ngpus=2"}
	if got := (pbs{}).Directives(request); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	request = Request{Cores: 1, Memory: 1, Walltime: time.Minute, ResourceSpec: `select=1:model="a b"`}
	want = []string{"-S /bin/bash", "-m n", "-l walltime=00:01:00", `-l "select=1:model="\""a b"\"""`}
	if got := (pbs{}).Directives(request); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPBSCheckNamesTheLimit(t *testing.T) {
	for _, c := range []struct {
		request Request
		want    string
	}{
		{Request{Queue: "node28", Cores: 28, Walltime: 48 * time.Hour, Memory: 1 << 40}, ""},
		{Request{Queue: "node28", Cores: 4}, "queue node28 needs at least 28 cores a job, and cores is 4"},
		{Request{Queue: "node28", Cores: 36}, "queue node28 allows at most 28 cores a job, and cores is 36"},
		{Request{Queue: "node28", Cores: 28, Walltime: 49 * time.Hour}, "queue node28 allows at most 48:00:00, and walltime is 49:00:00"},
		{Request{Queue: "node28", Cores: 4, ResourceSpec: "select=1:ncpus=28"}, ""},
		{Request{Cores: 4, Memory: 1<<40 + 1}, "server lab allows at most 1tb of memory a job, and memory is 1048577mb"},
		{Request{Queue: "route", Cores: 4, Memory: 2 << 40}, ""},
		{Request{Queue: "nope"}, "there is no queue nope; the queues are node28, normal, route"},
	} {
		run, _ := pbsReplay(t, "limits-queues", "limits-server")
		err := pbs{}.Check(t.Context(), run, c.request)
		if refusal, _ := errors.AsType[Refusal](err); refusal.Message != c.want || (err == nil) != (c.want == "") {
			t.Errorf("%+v: got %v, want %q", c.request, err, c.want)
		}
	}
}

func TestPBSCheckRefusesNothingWithoutAnAnswer(t *testing.T) {
	for _, answer := range []any{"down-queues", Result{}} {
		run, _ := pbsReplay(t, answer)
		err := pbs{}.Check(t.Context(), run, Request{Queue: "node28"})
		if _, refused := errors.AsType[Refusal](err); err == nil || refused {
			t.Errorf("%v: got %#v", answer, err)
		}
	}
}

func TestPBSSubmitCommand(t *testing.T) {
	for submission, want := range map[Submission]string{
		{"n", 1, "/s", "/out"}:    "qsub -f -N n -j oe -k oed -o /out/n.1 /s",
		{"n", 9, "/s", "/out"}:    "qsub -f -N n -J 1-9 -r y -j oe -k oed -o /out/n.^array_index^ /s",
		{"n", 1, "/s", "/a b:c,"}: "qsub -f -N n -j oe -k oed -o /dev/null /s",
	} {
		run, commands := pbsReplay(t, "submit-ok")
		if _, err := (pbs{}).Submit(t.Context(), run, submission); err != nil || (*commands)[0] != want {
			t.Errorf("ran %q (%v), want %q", *commands, err, want)
		}
	}
}

func TestPBSSubmitTakesOnlyAClearID(t *testing.T) {
	for _, c := range []struct {
		answer any
		count  int
		want   string
	}{
		{"submit-ok", 1, "0.node1"},
		{"array-submit", 6, "28[].node1"},
		{"submit-ok", 6, ""},
		{Result{Stdout: "You have 12.5 hours on 3.node1\n4711\n10.0.0.1\n7.pbs.example.org\r\n2027.01\n"}, 1, "7.pbs.example.org"},
		{Result{Stdout: "6.node1\n7.node1\n"}, 1, ""},
		{Result{Stdout: "Submitted.\n"}, 1, ""},
	} {
		run, _ := pbsReplay(t, c.answer)
		if id, err := (pbs{}).Submit(t.Context(), run, Submission{Count: c.count}); id != c.want || err != nil {
			t.Errorf("%v: got %q, %v; want %q", c.answer, id, err, c.want)
		}
	}
}

func TestPBSSubmitTellsFailuresApart(t *testing.T) {
	for want, answers := range map[string][]any{
		"refused": {"submit-below-min-ncpus", "submit-mem-gib", "submit-unknown-resource", "submit-select-plus-mem",
			"submit-bad-name", "submit-unknown-queue", "submit-queue-disabled"},
		"full": {"submit-max-queued", "submit-array-max-queued", "array-submit-too-big"},
		"unknown": {"down-submit", context.DeadlineExceeded, Result{Code: 2, Stderr: "wrapper: syntax error"},
			Result{Code: 2, Stdout: "7.node1\n", Stderr: "qsub: accounting failed"}},
	} {
		for _, answer := range answers {
			run, _ := pbsReplay(t, answer)
			_, err := pbs{}.Submit(t.Context(), run, Submission{Count: 1})
			got := "unknown"
			if refusal, ok := errors.AsType[Refusal](err); ok {
				got = map[bool]string{false: "refused", true: "full"}[refusal.Full]
				if !strings.HasPrefix(refusal.Message, "qsub: ") || strings.Contains(refusal.Message, "\n") {
					t.Errorf("%v: the message is %q", answer, refusal.Message)
				}
			}
			if err == nil || got != want {
				t.Errorf("%v: %v is %s, want %s", answer, err, got, want)
			}
		}
	}
}

func TestPBSStatusIsOneCommand(t *testing.T) {
	run, commands := pbsReplay(t, "wide-states")
	got, err := pbs{}.Status(t.Context(), run, []Ref{
		{"running", "0.lab"}, {"array", "1[].lab"}, {"never", "2[].lab"}, {"held", "3[].lab"},
		{"unstartable", "4.lab"}, {"deleted", "5.lab"}, {"busy", "6.lab"}, {"done", "7.lab"},
	})
	const never = "Can Never Run: Insufficient amount of resource: ncpus (R: 999 A: 512 T: 512)"
	want := []Job{
		{"0.lab", "0.lab", "running", 1, Running, "", time.Hour},
		{"1[1].lab", "1[].lab", "array", 1, Ended, "Subjob finished", 0},
		{"1[2].lab", "1[].lab", "array", 2, Running, "", 0},
		{"1[3].lab", "1[].lab", "array", 3, Waiting, "", 0},
		{"2[1].lab", "2[].lab", "never", 1, Impossible, never, 0},
		{"2[2].lab", "2[].lab", "never", 2, Impossible, never, 0},
		{"3[1].lab", "3[].lab", "held", 1, Held, "held, with Hold_Types u", 0},
		{"3[2].lab", "3[].lab", "held", 2, Held, "held, with Hold_Types u", 0},
		{"4.lab", "4.lab", "unstartable", 1, Held, "held, with Hold_Types s: job held, too many failed attempts to run", 0},
		{"5.lab", "5.lab", "deleted", 1, Ending, "Job run at Sat Jan 02 at 11:35 on (lab:ncpus=1) and terminated by alice@lab", 0},
		{"6.lab", "6.lab", "busy", 1, Waiting, "Not Running: Insufficient amount of resource: ncpus (R: 400 A: 210 T: 512)", 0},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
	if want := "qstat -f -w -t -E 0.lab 1[].lab 2[].lab 3[].lab 4.lab 5.lab 6.lab 7.lab"; (*commands)[0] != want {
		t.Errorf("ran %q", *commands)
	}
}

func TestPBSStatusOfOneJob(t *testing.T) {
	for _, c := range []struct {
		recording string
		ref       Ref
		state     State
		reason    string
	}{
		{"stat-running-text", Ref{"dask", "0.node1"}, Running, ""},
		{"stat-never-mem", Ref{"job.sh", "13.node1"}, Impossible, "Can Never Run: Insufficient amount of resource: mem"},
		{"stat-never-scatter", Ref{"job.sh", "15.node1"}, Impossible, "Can Never Run: Not enough total nodes"},
		{"stat-held", Ref{"job.sh", "17.node1"}, Held, "held, with Hold_Types u"},
		{"stat-being-deleted", Ref{"stubborn.sh", "26.node1"}, Ending, "Job run at"},
		{"array-stat-subjob-done", Ref{"arr", "28[].node1"}, Ended, "killed by signal 15: "},
		{"wide-variables", Ref{"007", "10.lab"}, Held, "held"},
	} {
		run, _ := pbsReplay(t, c.recording)
		jobs, err := pbs{}.Status(t.Context(), run, []Ref{c.ref})
		if err != nil || len(jobs) != 1 || jobs[0].State != c.state || !strings.HasPrefix(jobs[0].Reason, c.reason) {
			t.Errorf("%s: got %v, %v", c.recording, jobs, err)
		}
	}
}

func TestPBSStatusReadsHistoryOnlyWhereThereIsOne(t *testing.T) {
	refs := []Ref{{"failed", "8.lab"}, {"late", "9.lab"}}
	run, _ := pbsReplay(t, "wide-finished", "wide-finished-x")
	jobs, err := pbs{}.Status(t.Context(), run, refs)
	if err != nil || len(jobs) != 2 || jobs[0].State != Ended ||
		!strings.HasPrefix(jobs[0].Reason, "exited with code 3: ") || !strings.HasPrefix(jobs[1].Reason, "killed for exceeding its walltime: ") {
		t.Errorf("got %v, %v", jobs, err)
	}
	run, _ = pbsReplay(t, "wide-all-unknown")
	if jobs, err := (pbs{}).Status(t.Context(), run, refs); len(jobs) > 0 || err != nil {
		t.Errorf("with history off, got %v, %v", jobs, err)
	}
}

func TestPBSStatusGoesByName(t *testing.T) {
	for hint, answers := range map[string][]any{
		"":         {"select-name", "stat-running-text-wide"},
		"-x":       {"select-name", "stat-running-text-wide"},
		"17.node1": {"stat-held", "select-name", "stat-running-text-wide"},
	} {
		run, _ := pbsReplay(t, answers...)
		jobs, err := pbs{}.Status(t.Context(), run, []Ref{{"dask", hint}})
		if err != nil || len(jobs) != 1 || jobs[0].Submission != "0.node1" {
			t.Errorf("with the hint %q, got %v, %v", hint, jobs, err)
		}
	}
}

func TestPBSStatusFailsInAnOutage(t *testing.T) {
	for hint, answer := range map[string]string{"41.node1": "down-stat", "": "down-select"} {
		run, _ := pbsReplay(t, answer)
		if jobs, err := (pbs{}).Status(t.Context(), run, []Ref{{"dask", hint}}); err == nil {
			t.Errorf("%s: got %v", answer, jobs)
		}
	}
}

func TestPBSGoneNeedsTheServersWord(t *testing.T) {
	ids := []string{"0.node1", "9.node1", "21.node1", "99999.node1"}
	for _, c := range []struct {
		answer any
		want   []string
		fails  bool
	}{
		{"stat-mixed-full-text", []string{"99999.node1"}, false},
		{"hist-stat-mixed-reversed", []string{"21.node1", "99999.node1"}, false},
		{Result{Code: 153, Stderr: "qstat: Unknown Job Id 9.node1.example.org\nqstat: Unknown Job Id 0.node12\n"}, []string{"9.node1"}, false},
		{"stat-no-jobs", nil, false},
		{"nohist-stat-x-running", nil, false},
		{"down-stat", nil, true},
	} {
		run, _ := pbsReplay(t, c.answer)
		if got, err := (pbs{}).Gone(t.Context(), run, ids); !slices.Equal(got, c.want) || (err != nil) != c.fails {
			t.Errorf("%v: got %q, %v", c.answer, got, err)
		}
	}
}

func TestPBSCancelForgivesOnlyEndedJobs(t *testing.T) {
	for answer, fails := range map[any]bool{
		"del-running": false, "del-mixed": false, "hist-del-finished": false, "array-del-subjob-again": false, "down-del": true,
		Result{Code: 153, Stderr: "qdel: Unauthorized Request  1.node1\nqdel: Unknown Job Id 2.node1\n"}: true,
	} {
		run, _ := pbsReplay(t, answer)
		if err := (pbs{}).Cancel(t.Context(), run, []Job{{ID: "1.node1"}}); (err != nil) != fails {
			t.Errorf("%v: got %v", answer, err)
		}
	}
}
