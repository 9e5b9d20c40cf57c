package spec

import (
	"errors"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestSizesAreReadAsDaskReadsThem(t *testing.T) {
	for text, want := range map[Size]int64{
		"4GB": 4e9, "4 gb": 4e9, "4G": 4e9, " 4g\r\n": 4e9, "4GiB": 4 << 30, "4Gi": 4 << 30, "4 gib": 4 << 30,
		"1.5Gi": 3 << 29, ".5GB": 5e8, "4.1GB": 41e8, "500M": 5e8, "1e9B": 1e9, "2TB": 2e12, "100kB": 1e5,
	} {
		if got, err := text.Parse(); got != want || err != nil {
			t.Errorf("%q = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[Size]string{
		"16": `"16GiB"`, "": "not a size", "GB": "not a size", "-1GB": "not a size", "1,5GB": "not a size",
		"4 gigs": "not a size", "4iB": "not a size", "1 0GB": "not a size", "1e999GB": "too large",
	} {
		_, err := text.Parse()
		wantError(t, err, want)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[Duration]time.Duration{
		"90m": 90 * time.Minute, "01:30:00": 90 * time.Minute, "1h30m": 90 * time.Minute, "1.5H": 90 * time.Minute,
		"1 hour 30 mins\r\n": 90 * time.Minute, "1-00:00:00": day, "48:00:00": 2 * day, "2d": 2 * day,
		"0s": 0, "250ms": 250 * time.Millisecond,
	} {
		if got, err := text.Parse(); got != want || err != nil {
			t.Errorf("%q = %s, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[Duration]string{
		"30": `"30s"`, "01:30": "hours or minutes", "": "not a duration", "-5s": "not a duration", "1h30": "not a duration",
		"5 months": "not a duration", "00:90:00": "not a duration", "99999d": "too long",
	} {
		_, err := text.Parse()
		wantError(t, err, want)
	}
}

func TestCoresSplitAsInDaskJobqueue(t *testing.T) {
	for cores, want := range map[float64][2]int{
		0.5: {1, 1}, 1: {1, 1}, 2.5: {2, 1}, 4: {4, 1}, 6: {3, 2}, 7: {7, 1}, 8: {4, 2}, 28: {7, 4}, 36: {6, 6},
	} {
		processes := DefaultProcesses(cores, 0)
		if got := [2]int{processes, DefaultThreads(cores, processes)}; got != want {
			t.Errorf("%v cores give %v processes and threads, want %v", cores, got, want)
		}
	}
	if got := DefaultProcesses(28, 2); got != 2 {
		t.Errorf("2 GPUs give %d processes, want 2", got)
	}
}

func TestIDsRoundTrip(t *testing.T) {
	for _, backend := range []string{"local:///tmp/a%20b", "local:///clusters/x/pools/y", "local:///clusters"} {
		cluster := ID{Backend: backend, Kind: KindCluster, Cluster: "pools"}
		for _, id := range []ID{cluster, cluster.PoolID("cpu"), cluster.PoolID("clusters").AutoscalerID()} {
			if got, err := ParseID(" " + id.String() + "\r\n"); got != id || err != nil {
				t.Errorf("%s parsed as %+v, %v", id, got, err)
			}
		}
	}
	for _, text := range []string{"", "analytics", "local:///tmp", "local:///tmp/clusters/..", "local:///tmp/clusters/a/pools/B"} {
		_, err := ParseID(text)
		wantError(t, err, "not an id")
	}
}

func storedPool(t *testing.T) *Pool {
	t.Helper()
	var pool Pool
	data, err := os.ReadFile("testdata/format1/pool.json")
	if err = errors.Join(err, Decode(data, &pool)); err != nil {
		t.Fatal(err)
	}
	return &pool
}

func TestPoolFaultsNameTheAttributeAndTheMend(t *testing.T) {
	for want, change := range map[string]func(*Pool){
		`name: "Team_A" is not a valid name; use up to 40`:   func(p *Pool) { p.Name = "Team_A" },
		`replicas: -1 is out of range`:                       func(p *Pool) { p.Replicas = new(-1) },
		`processes: 0 is out of range`:                       func(p *Pool) { p.Processes = 0 },
		`raise memory to at least "256MiB"`:                  func(p *Pool) { p.Memory = "200MB" },
		`processes: 3 GPUs cannot be divided`:                func(p *Pool) { p.GPUs = 3 },
		`exclusive: no task could ever run`:                  func(p *Pool) { p.Resources, p.GPUs = nil, 0 },
		`resources: the amount of "x" is 0`:                  func(p *Pool) { p.Resources["x"] = 0 },
		`write abspath(".venv/bin/python")`:                  func(p *Pool) { p.Python = ".venv/bin/python" },
		`env: "A=B" is not a variable's name`:                func(p *Pool) { p.Env["A=B"] = "" },
		`env: DASKD_OWNER is reserved`:                       func(p *Pool) { p.Env["DASKD_OWNER"] = "" },
		`"distributed.comm.tls.ca_file" cannot be set`:       func(p *Pool) { p.Config["distributed.comm.tls.ca_file"] = "" },
		`"distributed.worker.use_file_locking" are the same`: func(p *Pool) { p.Config["distributed.worker.use_file_locking"] = "" },
		`write a fraction of the worker's memory`:            func(p *Pool) { p.Config["distributed.worker.memory.terminate"] = "95%" },
		`death_timeout: "0s" is too short`:                   func(p *Pool) { p.DeathTimeout = "0s" },
	} {
		pool := storedPool(t)
		change(pool)
		_, err := Encode(pool)
		wantError(t, err, want)
	}
}

func TestOnlyRealChangesRollReplicas(t *testing.T) {
	cluster := &Cluster{}
	before := storedPool(t).Revision(cluster)
	for name, tc := range map[string]struct {
		change func(*Pool)
		rolls  bool
	}{
		"respelled memory": {func(p *Pool) { p.Memory = "4096 mi" }, false},
		"respelled key":    {func(p *Pool) { p.Config = map[string]string{"distributed.worker.use_file_locking": "false"} }, false},
		"size and timeout": {func(p *Pool) { p.Replicas, p.DrainTimeout = nil, "1s" }, false},
		"memory":           {func(p *Pool) { p.Memory = "4GB" }, true},
		"env":              {func(p *Pool) { p.Env = nil }, true},
	} {
		pool := storedPool(t)
		tc.change(pool)
		if rolls := pool.Revision(cluster) != before; rolls != tc.rolls {
			t.Errorf("%s: rolls = %v, want %v", name, rolls, tc.rolls)
		}
	}
}

// The files in testdata/format1 stand for what users have stored: never edit them.
func TestStoredSpecsOpenWhole(t *testing.T) {
	for name, into := range map[string]Spec{
		"cluster": &Cluster{}, "pool": &Pool{}, "autoscaler": &Autoscaler{},
		"batch-cluster": &Cluster{}, "batch-pool": &Pool{}, "yarn-cluster": &Cluster{}, "yarn-pool": &Pool{},
	} {
		stored, err := os.ReadFile("testdata/format1/" + name + ".json")
		if err = errors.Join(err, Decode(stored, into)); err != nil {
			t.Fatal(err)
		}
		if again, err := Encode(into); string(again) != string(stored) {
			t.Errorf("%s was written back as %s, %v", name, again, err)
		}
	}
}

// A release that computed other revisions would restart every running cluster.
func TestRevisionsOfStoredSpecsNeverChange(t *testing.T) {
	var cluster Cluster
	data, err := os.ReadFile("testdata/format1/cluster.json")
	if err = errors.Join(err, Decode(data, &cluster)); err != nil {
		t.Fatal(err)
	}
	got, want := []string{cluster.Revision(), storedPool(t).Revision(&cluster)}, []string{"227b5e34f64aac4a", "2855890af9aa9c5d"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("revisions are %v, want %v", got, want)
	}
}

func TestUnreadableSpecsAreRefused(t *testing.T) {
	for data, want := range map[string]string{
		``:                                    "not a JSON spec",
		`{"format": 1, "max_replicas": `:      "not a JSON spec",
		`{}`:                                  `no "format"`,
		`{"format": 2, "new_field": 1}`:       "newer release",
		`{"format": 1, "max_replica": 3}`:     `unknown field "max_replica"`,
		`{"format": 1, "max_replicas": 0}`:    "max_replicas: 0 is out of range",
		strings.Repeat(" ", MaxRecordBytes+1): "larger than the limit",
	} {
		wantError(t, Decode([]byte(data), &Autoscaler{}), want)
	}
}

func TestOnlyPythonsPatchLevelMayDiffer(t *testing.T) {
	head := Versions{"3.12.1", "2026.8.0", "2026.8.0"}
	if p := (Versions{"3.12.9", "2026.8.0", "2026.8.0"}).Mismatch(head); p != nil {
		t.Error(p)
	}
	for _, other := range []Versions{{"3.11.1", "2026.8.0", "2026.8.0"}, {"3.12.1", "2026.8.0", "2026.7.1"}} {
		if p := other.Mismatch(head); p == nil || !strings.Contains(p.Message, other.String()) || !strings.Contains(p.Message, head.String()) {
			t.Errorf("%v against %v gave %v", other, head, p)
		}
	}
}

func TestTheGuideListsExactlyTheCodesThatThereAre(t *testing.T) {
	guide, err := os.ReadFile("../../templates/guides/problems.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(guide), "## Codes")
	var listed []Code
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)`").FindAllStringSubmatch(table, -1) {
		listed = append(listed, Code(row[1]))
	}
	slices.Sort(listed)
	if want := slices.Sorted(maps.Keys(Advices)); !slices.Equal(listed, want) {
		t.Errorf("the guide lists %v, want %v", listed, want)
	}
}

func TestABeatIsTimedOnTheWatchersClockAlone(t *testing.T) {
	var watch BeatWatch
	now := time.Now()
	behind := now.Add(-time.Hour)
	for i, step := range []struct {
		beat    time.Time
		elapsed time.Duration
		lapsed  bool
	}{
		{behind, 0, false}, {behind.Add(time.Second), 9 * time.Second, false}, {behind.Add(time.Second), 18 * time.Second, false},
		{behind.Add(time.Second), 20 * time.Second, true}, {time.Time{}, 21 * time.Second, false}, {time.Time{}, time.Hour, false},
	} {
		if got := watch.Lapsed(step.beat, now.Add(step.elapsed), 10*time.Second); got != step.lapsed {
			t.Errorf("step %d: lapsed = %v", i, got)
		}
	}
}
