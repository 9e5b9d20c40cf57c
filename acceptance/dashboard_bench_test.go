//go:build unix

package acceptance

import (
	"fmt"
	"slices"
	"testing"
)

// BenchmarkDashboard keeps a page open while real tasks run, and times each of its updates in the browser.
func BenchmarkDashboard(b *testing.B) {
	if backendName != "local" {
		b.Skip("the page is the same on each backend")
	}
	l := newLab(b)
	rows := []string{"TASKS\tUPDATES\tMEDIAN UPDATE\tSLOWEST\tLARGEST VIEW\tPAGE'S HEAP"}
	l.run(l.step(cluster(""), pool("cpu", "replicas = 2\nmemory = \"4GiB\"")).then(func() {
		c := l.client()
		c.do(fmt.Sprintf("from browser import *\npage = open_page(%q)", l.dashboard()))
		for _, tasks := range []int{10_000, 1_000_000} {
			c.do(`watch_updates(page); page.get_by_role("button", name="10 min").click()`)
			for range tasks / 10_000 {
				c.do(`c.submit(len, c.map(abs, range(9_999), pure=False)).result()`)
			}
			var seen struct {
				Milliseconds, Bytes []float64
				Heap                float64
			}
			c.eval(&seen, "time.sleep(2); updates(page)")
			rows = append(rows, fmt.Sprintf("%d\t%d\t%.1f ms\t%.1f ms\t%.0f KiB\t%.1f MiB", tasks,
				len(seen.Milliseconds), median(seen.Milliseconds), slices.Max(seen.Milliseconds), slices.Max(seen.Bytes)/1024, seen.Heap/(1<<20)))
			b.Log(c.text(`page.inner_text("#stream-note")`))
		}
	}))
	printTable(rows...)
}
