package dialect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// transcriptBanner is what a site's wrapper prints around every answer.
const transcriptBanner = "Maintenance on 14 March <all day> | call us\n5550123\n"

// transcript plays back what a real system said, from testdata/NAME.txt, between banners.
// There, "$ " starts a command, "1>" and "2>" its lines of output, and "exit " its code.
// The test fails unless exactly those commands are run.
func transcript(t *testing.T, name string) Run {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	commands := strings.Split("\n"+string(text), "\n$ ")[1:]
	t.Cleanup(func() {
		if len(commands) > 0 {
			t.Errorf("%s: %d recorded commands were not run", name, len(commands))
		}
	})
	return func(_ context.Context, program string, args ...string) (Result, error) {
		asked := program + " " + strings.Join(args, " ")
		if len(commands) == 0 {
			t.Fatalf("%s: ran %q after the last recorded command", name, asked)
		}
		recorded, answer, _ := strings.Cut(commands[0], "\n")
		if commands = commands[1:]; asked != recorded {
			t.Fatalf("%s: ran %q, but the recording is of %q", name, asked, recorded)
		}
		result := Result{Program: program}
		for line := range strings.Lines(answer) {
			switch line[:2] {
			case "1>":
				result.Stdout += line[2:]
			case "2>":
				result.Stderr += line[2:]
			default:
				result.Code, err = strconv.Atoi(strings.Fields(line)[1])
			}
		}
		result.Stdout = transcriptBanner + result.Stdout + transcriptBanner
		return result, err
	}
}

// always gives every command one answer, for what no lab can be made to say.
func always(code int, stdout, stderr string) Run {
	return func(_ context.Context, program string, _ ...string) (Result, error) {
		return Result{Program: program, Stdout: stdout, Stderr: stderr, Code: code}, nil
	}
}

// labSystems have the same recordings, made in labs with the same queues.
var labSystems = []string{"slurm", "sge"}

func labSubmission(name string, count int, output string) Submission {
	return Submission{Name: name, Count: count, Script: "/home/alice/job.sh", Output: "/home/alice/" + output}
}

func labRefs(names ...string) (refs []Ref) {
	for _, name := range names {
		refs = append(refs, Ref{Name: name})
	}
	return refs
}

// verdict is "refused", "full", "error" or "".
func verdict(err error) string {
	switch refusal, refused := errors.AsType[Refusal](err); {
	case refusal.Full:
		return "full"
	case refused:
		return "refused"
	case err != nil:
		return "error"
	}
	return ""
}

func expectJobs(t *testing.T, system, recording string, refs []Ref, want []Job) {
	t.Helper()
	jobs, err := All[system].Status(t.Context(), transcript(t, system+"/"+recording), refs)
	if err != nil || !slices.Equal(jobs, want) {
		t.Errorf("%s: got %+v, %v\nwant %+v", recording, jobs, err, want)
	}
}

func TestTranscriptsOfChecks(t *testing.T) {
	for _, system := range labSystems {
		for _, test := range []struct {
			request Request
			want    string
		}{
			{Request{Cores: 512, Memory: 2 << 40, GPUs: 2, Walltime: 1000 * time.Hour}, ""},
			{Request{Queue: "node28", Cores: 28, Walltime: 48 * time.Hour}, ""},
			{Request{Queue: "node28", Cores: 29, ResourceSpec: "anything"}, ""},
			{Request{Queue: "node28", Cores: 28, Walltime: 49 * time.Hour}, "queue node28 allows at most 48:00:00, and walltime is 49:00:00"},
			{Request{Queue: "node28", Cores: 29}, "queue node28 allows at most 28 cores, and cores is 29"},
			{Request{Cores: 600}, " cores, and cores is 600"},
			{Request{Cores: 1, Memory: 3 << 40}, "at most 2 TiB, and memory is 3 TiB"},
			{Request{Queue: "node82"}, "there is no queue node82; the queues are node28, normal"},
		} {
			err := All[system].Check(t.Context(), transcript(t, system+"/check"), test.request)
			if test.want == "" && err != nil || test.want != "" && (verdict(err) != "refused" || !strings.HasSuffix(err.Error(), test.want)) {
				t.Errorf("%s, %+v: got %v, want %q", system, test.request, err, test.want)
			}
		}
	}
}

func TestTranscriptsOfSubmissions(t *testing.T) {
	one := labSubmission("one", 1, "logs")
	for _, test := range []struct {
		recording         string
		submission        Submission
		id, verdict, mend string
	}{
		{"slurm/submit", one, "1", "", ""},
		{"slurm/submit-array", labSubmission("many", 4, "a %20j:b"), "2", "", ""},
		{"slurm/submit-unsafe-output", labSubmission("done", 1, `a\b`), "10", "", ""},
		{"slurm/submit-unknown-queue", one, "", "refused", ""},
		{"slurm/submit-bad-option", one, "", "refused", ""},
		{"slurm/submit-too-much-memory", one, "", "refused", ""},
		{"slurm/submit-huge-array", labSubmission("many", 100000, "logs"), "", "full", ""},
		{"slurm/down-submit", one, "", "error", ""},
		{"sge/submit", one, "1", "", ""},
		{"sge/submit-array", labSubmission("many", 4, "a %20j:b"), "2", "", ""},
		{"sge/submit-unsafe-output", labSubmission("done", 1, "$HOME,b"), "8", "", ""},
		{"sge/submit-unknown-queue", one, "", "refused", ""},
		{"sge/submit-bad-option", one, "", "refused", ""},
		{"sge/submit-unknown-resource", one, "", "refused", "batch.memory_resource"},
		{"sge/submit-unknown-environment", one, "", "refused", "batch.parallel_environment"},
		{"sge/submit-huge-array", labSubmission("many", 100000, "logs"), "", "full", ""},
		{"sge/submit-quota", one, "", "full", ""},
		{"sge/down-submit", one, "", "error", ""},
	} {
		id, err := All[filepath.Dir(test.recording)].Submit(t.Context(), transcript(t, test.recording), test.submission)
		refusal, _ := errors.AsType[Refusal](err)
		if id != test.id || verdict(err) != test.verdict || !strings.Contains(refusal.Mend, test.mend) {
			t.Errorf("%s: got %q, %#v; want %+v", test.recording, id, err, test)
		}
	}
}

func TestTranscriptsOfGone(t *testing.T) {
	for _, test := range []struct {
		recording string
		ids, want []string
	}{
		// Array 2 has ended only in part.
		{"slurm/gone-mixed", []string{"1", "2", "7", "10", "998", "999"}, []string{"7", "10", "998", "999"}},
		{"slurm/gone-unknown", []string{"999"}, []string{"999"}},
		{"slurm/gone-none", []string{"1"}, nil},
		// Job 5 is in the error state.
		{"sge/gone-mixed", []string{"1", "2", "5", "8", "998", "999"}, []string{"8", "998", "999"}},
		{"sge/gone-unknown", []string{"999"}, []string{"999"}},
		{"sge/gone-none", []string{"1"}, nil},
	} {
		gone, err := All[filepath.Dir(test.recording)].Gone(t.Context(), transcript(t, test.recording), test.ids)
		if err != nil || !slices.Equal(gone, test.want) {
			t.Errorf("%s: got %v, %v; want %v", test.recording, gone, err, test.want)
		}
	}
}

func TestTranscriptsOfCancellingJobsThatHaveEnded(t *testing.T) {
	for system, ids := range map[string][]string{
		"slurm": {"2_3", "2_4", "2_2", "999", "2_9"},
		"sge":   {"2.2", "2.3", "2.4", "999", "2.9"},
	} {
		var jobs []Job
		for _, id := range ids {
			jobs = append(jobs, Job{ID: id})
		}
		if err := All[system].Cancel(t.Context(), transcript(t, system+"/cancel"), jobs); err != nil {
			t.Errorf("%s: %v", system, err)
		}
	}
}

func TestTranscriptsOfAnOutage(t *testing.T) {
	for _, system := range labSystems {
		dialect, ctx := All[system], t.Context()
		_, statusErr := dialect.Status(ctx, transcript(t, system+"/down-status"), labRefs("one"))
		gone, goneErr := dialect.Gone(ctx, transcript(t, system+"/down-gone"), []string{"1"})
		for method, err := range map[string]error{
			"Check":  dialect.Check(ctx, transcript(t, system+"/down-check"), Request{}),
			"Cancel": dialect.Cancel(ctx, transcript(t, system+"/down-cancel"), []Job{{ID: "1"}}),
			"Status": statusErr,
			"Gone":   goneErr,
		} {
			if verdict(err) != "error" || len(gone) > 0 {
				t.Errorf("%s's %s: got %#v, and %v gone; want a plain error", system, method, err, gone)
			}
		}
	}
}

func TestABannerAloneProvesNothing(t *testing.T) {
	for _, system := range labSystems {
		dialect, ctx, run := All[system], t.Context(), always(0, transcriptBanner, "")
		if gone, _ := dialect.Gone(ctx, run, []string{"5550123", "14"}); len(gone) > 0 {
			t.Errorf("%s: %v are gone", system, gone)
		}
		if id, err := dialect.Submit(ctx, run, labSubmission("one", 1, "logs")); id != "" || err != nil {
			t.Errorf("%s: Submit gave %q, %v; want it accepted with no id", system, id, err)
		}
		if err := dialect.Check(ctx, run, Request{Queue: "normal"}); verdict(err) == "refused" {
			t.Errorf("%s: refused: %v", system, err)
		}
		if _, err := dialect.Submit(ctx, always(137, transcriptBanner, ""), Submission{}); verdict(err) != "error" {
			t.Errorf("%s: a killed Submit gave %#v; want a plain error", system, err)
		}
	}
}
