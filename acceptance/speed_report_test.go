//go:build linux

package acceptance

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	tinyTasks     = "mean task under 1 ms"
	batchingBound = "bound by the Client's batching"
	longerTasks   = "the rest"
	// unsorted is where programs go when no stock column ran, to measure their tasks.
	unsorted = "mean task unknown"
)

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// shown prints NaN, which stands for what was not measured, as a dash.
func shown(format string, value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

// speedRow has one case's runs by column.
type speedRow struct {
	speedCase
	runs     map[string][]speedRun
	failures map[string]string
}

func newSpeedRow(c speedCase) speedRow {
	return speedRow{c, map[string][]speedRun{}, map[string]string{}}
}

func (r speedRow) median(column string, measure func(speedRun) float64) float64 {
	if len(r.runs[column]) == 0 || r.failures[column] != "" {
		return math.NaN()
	}
	var samples []float64
	for _, run := range r.runs[column] {
		samples = append(samples, measure(run))
	}
	return median(samples)
}

// leastOfStock takes the lower median of the stock columns that ran.
func (r speedRow) leastOfStock(measure func(speedRun) float64) float64 {
	medians := slices.DeleteFunc([]float64{r.median(stockColumn, measure), r.median(unqueuedColumn, measure)}, math.IsNaN)
	if len(medians) == 0 {
		return math.NaN()
	}
	return slices.Min(medians)
}

func wallTime(run speedRun) float64   { return run.Seconds }
func taskCount(run speedRun) float64  { return run.Tasks }
func meanTaskMs(run speedRun) float64 { return 1000 * run.TaskSeconds / run.Tasks }

func (r speedRow) speedup(column string) float64 {
	return r.leastOfStock(wallTime) / r.median(column, wallTime)
}

func (r speedRow) group() string {
	switch ms := r.leastOfStock(meanTaskMs); {
	case r.BatchingBound:
		return batchingBound
	case math.IsNaN(ms):
		return unsorted
	case ms < 1:
		return tinyTasks
	}
	return longerTasks
}

func printTimes(rows []speedRow, columns []string, rounds int) {
	rivals := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return name == stockColumn || name == unqueuedColumn })
	header := append([]string{fmt.Sprintf("median of %d, workers %s, mutual TLS", rounds, speedWorkers), "tasks", "mean task"}, columns...)
	for _, name := range rivals {
		header = append(header, name+" speedup")
	}
	table := []string{strings.ToUpper(strings.Join(header, "\t"))}
	summary := []string{"SPEEDUP OVER THE BETTER STOCK SETTING\tCOLUMN\tCASES\tGEOMETRIC MEAN\tWORST\tOUR TARGET"}
	targets := map[string]string{tinyTasks: "a mean of at least 3", longerTasks: "a worst of at least 0.95"}
	for _, group := range []string{tinyTasks, batchingBound, longerTasks, unsorted} {
		members := slices.DeleteFunc(slices.Clone(rows), func(r speedRow) bool { return r.group() != group })
		if len(members) > 0 {
			table = append(table, group+":"+strings.Repeat("\t", len(header)-1))
		}
		for _, r := range members {
			table = append(table, r.line(columns, rivals))
		}
		for _, name := range rivals {
			if figures := summarize(members, name); figures != "" {
				summary = append(summary, strings.Join([]string{group, name, figures, targets[group]}, "\t"))
			}
		}
	}
	printTable(table...)
	if len(summary) > 1 {
		printTable(summary...)
	}
	for _, r := range rows {
		for name, reason := range r.failures {
			fmt.Printf("%s does not run %s: %.200s\n", name, r, strings.Join(strings.Fields(reason), " "))
		}
	}
}

func (r speedRow) line(columns, rivals []string) string {
	cells := []string{"  " + r.String(), shown("%.0f", r.leastOfStock(taskCount)), shown("%.2f ms", r.leastOfStock(meanTaskMs))}
	for _, name := range columns {
		cells = append(cells, shown("%.3f s", r.median(name, wallTime)))
	}
	for _, name := range rivals {
		cells = append(cells, shown("%.2f", r.speedup(name)))
	}
	return strings.Join(cells, "\t")
}

// summarize gives the number of a column's speedups, their geometric mean and the worst, if it has any.
func summarize(rows []speedRow, column string) string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r speedRow) bool { return math.IsNaN(r.speedup(column)) })
	if len(rows) == 0 {
		return ""
	}
	var logs float64
	for _, r := range rows {
		logs += math.Log(r.speedup(column))
	}
	worst := slices.MinFunc(rows, func(a, b speedRow) int { return cmp.Compare(a.speedup(column), b.speedup(column)) })
	return fmt.Sprintf("%d\t%.2f\t%.2f (%s)", len(rows), math.Exp(logs/float64(len(rows))), worst.speedup(column), worst)
}

// memoryRow has peaks in MiB.
type memoryRow struct {
	speedCase
	ours, stock float64
}

func (r memoryRow) ratio() float64 { return r.ours / r.stock }

func printMemory(rows []memoryRow) {
	table := []string{"PEAK OF A NEW CLUSTER'S SUMMED PSS\tGO\tSTOCK\tRATIO"}
	for _, r := range rows {
		table = append(table, fmt.Sprintf("%s\t%.0f MiB\t%.0f MiB\t%.2f", r, r.ours, r.stock, r.ratio()))
	}
	worst := slices.MaxFunc(rows, func(a, b memoryRow) int { return cmp.Compare(a.ratio(), b.ratio()) })
	printTable(append(table, fmt.Sprintf("the worst, whose target is at most 1\t\t\t%.2f (%s)", worst.ratio(), worst))...)
}
