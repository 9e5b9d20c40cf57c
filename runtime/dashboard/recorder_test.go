package dashboard

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// story is a recorder whose clock moves only when told to.
type story struct {
	*Recorder
	time time.Time
}

func newStory() *story {
	s := &story{time: time.Unix(1_800_000_000, 0)}
	s.Recorder = NewRecorder(func() time.Time { return s.time })
	return s
}

func (s *story) after(d time.Duration, kinds ...engine.Kind) {
	s.time = s.time.Add(d)
	s.TakeActivity(engine.Activity{Kinds: kinds})
}

// work has each thread of some workers end tasks of two kinds back to back, for some seconds.
func (s *story) work(workers, threads, perSecond, seconds int) {
	for range seconds {
		var activity engine.Activity
		for w := range workers {
			worker := engine.WorkerActivity{Name: fmt.Sprint("w", w), Threads: threads}
			for i := range perSecond * threads {
				start, length := s.now()+float64(i/threads)/float64(perSecond), 0.9/float64(perSecond)
				worker.Runs = append(worker.Runs, engine.Run{Kind: []string{"most", "most", "few"}[i/threads%3], Start: start, Stop: start + length})
			}
			activity.Workers = append(activity.Workers, worker)
		}
		s.time = s.time.Add(time.Second)
		s.TakeActivity(activity)
	}
}

func (s *story) bars() string {
	var words []string
	for _, p := range s.view(window{}).Progress.Bars {
		words = append(words, fmt.Sprintf("%s %d/%d", p.Name, p.Done, p.Total)+strings.Repeat("!", p.Failed))
	}
	return strings.Join(words, ", ")
}

func (s *story) metrics() string {
	page := httptest.NewRecorder()
	s.Metrics().ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	return page.Body.String()
}

// kindOf has tasks that wait, that were done, and that were forgotten, done or not.
func kindOf(name string, waiting, done, forgotten int) engine.Kind {
	return engine.Kind{Name: name, Tasks: some(map[string]int{"waiting": waiting, "memory": done - forgotten}), Entered: map[string]int{"memory": done, "forgotten": forgotten}}
}

func some(counts map[string]int) map[string]int {
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count <= 0 })
	return counts
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAMillionTasksAreAllCountedInARecordAndAViewOfBoundedSize(t *testing.T) {
	for _, shape := range [][4]int{{2, 1, 10_000, 50}, {25, 8, 100, 50}, {1000, 1, 10, 100}} {
		s := newStory()
		s.work(shape[0], shape[1], shape[2], shape[3])
		kept, counted := 0, 0
		for _, track := range s.stream.tracks {
			equal(t, "lanes", len(track.threads), shape[1])
			for _, l := range track.threads {
				kept += len(l.spans)
				for _, span := range l.spans {
					if counted += span.count; span.count > 5 {
						equal(t, "the kind of a span of many", span.kind, "most")
					}
				}
			}
		}
		equal(t, "tasks", counted, 1_000_000)
		view := s.view(window{})
		equal(t, "rows", len(view.Stream.Rows)+view.Stream.Hidden, shape[0]*shape[1])
		if text, _ := json.Marshal(view); kept > keptSpans || len(text) > 1<<20 {
			t.Errorf("%v keeps %d spans, and its view has %d bytes", shape, kept, len(text))
		}
	}
}

func TestZoomingInShowsSingleTasksAndANewBurstTakesTheView(t *testing.T) {
	s := newStory()
	s.work(1, 1, 10_000, 5)
	for _, count := range s.view(window{from: s.now() - 0.01, to: s.now()}).Stream.Rows[0].Count {
		equal(t, "tasks in a span", count, 1)
	}
	s.after(time.Minute)
	began := s.now()
	s.work(1, 1, 2, 1)
	equal(t, "the view's start", s.view(window{}).Stream.From, began)
	s.after(2 * time.Hour)
	equal(t, "workers after two idle hours", len(s.stream.tracks), 0)
}

func TestFinishedBarsStayUntilOtherWorkComesAndThenStartOver(t *testing.T) {
	s := newStory()
	s.after(time.Second, kindOf("load", 6, 4, 0))
	s.after(time.Second, kindOf("load", 0, 10, 10), kindOf("sum", 1, 0, 0))
	equal(t, "under way", s.bars(), "load 10/10, sum 0/1")
	s.after(time.Second, kindOf("load", 0, 10, 10), kindOf("sum", 0, 1, 1))
	s.after(time.Hour, kindOf("load", 0, 10, 10), kindOf("sum", 0, 1, 1))
	equal(t, "idle", s.bars(), "load 10/10, sum 1/1")
	s.after(time.Second, kindOf("load", 3, 11, 10), kindOf("sum", 0, 1, 1))
	equal(t, "again", s.bars(), "load 1/4")
	s.after(time.Second, kindOf("load", 0, 2, 2))
	equal(t, "once the scheduler has dropped its counts", s.bars(), "load 2/2")
	equal(t, "forgotten tasks", s.kinds.forgotten, 13)
}

func TestABarIsFullOnlyWhenAllOfItsTasksAreDone(t *testing.T) {
	s := newStory()
	s.after(time.Second, kindOf("map", 100, 0, 0))
	s.after(time.Second, kindOf("map", 0, 14, 100))
	equal(t, "cancelled", s.bars(), "map 14/100")
	s.after(time.Minute, kindOf("map", 0, 15, 101))
	s.after(time.Minute, engine.Kind{Name: "map", Tasks: map[string]int{"memory": 1}, Entered: map[string]int{"memory": 16, "forgotten": 101}})
	s.after(time.Minute, engine.Kind{Name: "map", Tasks: map[string]int{"memory": 1, "queued": 9}, Entered: map[string]int{"memory": 16, "forgotten": 101}})
	equal(t, "again, beside a result that is held", s.bars(), "map 0/9")

	s = newStory()
	s.after(time.Second, engine.Kind{Name: "get", Tasks: map[string]int{"erred": 1}, Entered: map[string]int{"erred": 1}})
	equal(t, "failed", s.bars(), "get 0/1!")
	s.after(time.Minute, engine.Kind{Name: "get", Tasks: map[string]int{"memory": 1}, Entered: map[string]int{"erred": 1, "memory": 1}})
	equal(t, "retried", s.bars(), "get 1/1")
	s.after(time.Second, kindOf("get", 0, 1, 1))
	s.after(time.Minute)
	equal(t, "dropped by the scheduler", s.bars(), "get 1/1")
	s.after(time.Second, kindOf("next", 1, 0, 0))
	equal(t, "once other work comes", s.bars(), "next 0/1")
}

func TestAFloodOfOneFailureHidesNoOther(t *testing.T) {
	s := newStory()
	s.after(time.Second, engine.Kind{Name: "rare", Failures: []engine.Failure{{Traceback: "here"}}})
	for range 200 {
		s.after(time.Second, engine.Kind{Name: "flood", Failures: make([]engine.Failure, 3)})
	}
	found, _ := s.failures.find(1)
	equal(t, "the first traceback", found.Traceback, "here")
	equal(t, "failures", len(s.view(window{}).Failures), 1+keptOfAKind)
}

func TestReplicaHoursCountAllButPendingReplicas(t *testing.T) {
	s := newStory()
	for _, pool := range []spec.PoolStatus{{Pending: 4}, {Starting: 1, Ready: 2, Pending: 1}, {Ready: 1, Draining: 1}} {
		pool.Name = "cpu"
		s.TakeStatus(&spec.Status{Pools: []spec.PoolStatus{pool}})
		s.time = s.time.Add(30 * time.Minute)
	}
	equal(t, "the metric", strings.Contains(s.metrics(), "\ndask_pool_replica_hours_total{pool=\"cpu\"} 2.5\n"), true)
	equal(t, "points", len(s.view(window{}).Pools[0].Sizes), 3)
	s.TakeStatus(&spec.Status{})
	equal(t, "pools once it is gone", len(s.pools), 0)
}

func TestAnyNameOfATaskLeavesTheMetricsWhole(t *testing.T) {
	s, long := newStory(), strings.Repeat("é", 1000)
	s.after(time.Second, kindOf("a"+long+"1", 1, 0, 0), kindOf("a"+long+"2", 1, 0, 0), kindOf("\xff\"\n", 1, 0, 0))
	equal(t, "the total", strings.Contains(s.metrics(), "\ndask_scheduler_tasks{state=\"waiting\"} 3\n"), true)
	equal(t, "series", strings.Count(s.metrics(), "\ndask_scheduler_tasks_compute_seconds_total{"), 2)
}
