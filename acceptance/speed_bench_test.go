//go:build linux

package acceptance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// seedStride keeps apart the inputs of runs, which count up from their seeds.
const seedStride = 1_000_000

// speedCase is a program of testdata/speed at one size.
type speedCase struct {
	Name, size    string
	BatchingBound bool
}

func (c speedCase) String() string { return c.Name + "/" + c.size }

// BenchmarkProgramsBesideStock runs the programs of testdata/speed through a real Client.
// Its parts, time and memory, can run alone. These variables adjust it:
//
//	LAB_CASES    a pattern for names such as delayed.tree/large
//	LAB_COLUMNS  some of go,stock,stock-inf,frisky
//	LAB_ROUNDS   how many timed runs make a median
//	LAB_SCALE    a factor for the large sizes
//	LAB_WORKERS  processes and threads, such as 2x1
//	LAB_VERBOSE  if set, each run prints the CPU seconds of each process
func BenchmarkProgramsBesideStock(b *testing.B) {
	if backendName != "local" {
		b.Skip("the columns share one machine")
	}
	cases := speedCases(b)
	names := strings.Split(cmp.Or(os.Getenv("LAB_COLUMNS"), strings.Join(allColumns, ",")), ",")
	for _, name := range names {
		if !slices.Contains(allColumns, name) {
			b.Fatalf("LAB_COLUMNS has %q, which is none of %v", name, allColumns)
		}
	}
	b.Run("time", func(b *testing.B) { compareTimes(b, cases, names) })
	b.Run("memory", func(b *testing.B) { compareMemory(b, cases, names) })
}

func speedCases(b *testing.B) (cases []speedCase) {
	list := exec.Command(python, "-c", "import json, speed.runner; print(json.dumps(speed.runner.programs()))")
	list.Dir, list.Stderr = "testdata", os.Stderr
	var programs []speedCase
	check(json.Unmarshal(must(list.Output()), &programs))
	wanted := regexp.MustCompile(os.Getenv("LAB_CASES"))
	for _, c := range programs {
		for _, c.size = range []string{"small", "large"} {
			if wanted.MatchString(c.String()) {
				cases = append(cases, c)
			}
		}
	}
	if len(cases) == 0 {
		b.Fatalf("LAB_CASES matches none of the %d programs", len(programs))
	}
	return cases
}

// compareTimes has the columns take turns at each run, so that all meet the same machine.
func compareTimes(b *testing.B, cases []speedCase, names []string) {
	rounds := must(strconv.Atoi(cmp.Or(os.Getenv("LAB_ROUNDS"), "3")))
	var columns []*column
	for _, name := range names {
		columns = append(columns, startColumn(b, name))
	}
	seed := 0
	takeTurns := func(c speedCase, into speedRow) {
		seed += seedStride
		runs := map[string]speedRun{}
		for _, col := range columns {
			if into.failures[col.name] != "" {
				continue
			}
			if run := col.run(c, seed); run.Error != "" {
				into.failures[col.name] = run.Error
			} else {
				runs[col.name] = run
				into.runs[col.name] = append(into.runs[col.name], run)
			}
		}
		expectOneAnswer(b, c, runs)
		// No column always goes first.
		columns = append(columns[1:], columns[0])
	}

	var rows []speedRow
	for i, c := range cases {
		if i == 0 || cases[i-1].Name != c.Name {
			warmUp := speedCase{Name: c.Name, size: "small"}
			takeTurns(warmUp, newSpeedRow(warmUp))
		}
		row := newSpeedRow(c)
		for range rounds {
			takeTurns(c, row)
		}
		rows = append(rows, row)
	}
	printTimes(rows, names, rounds)
}

// compareMemory gives each program new clusters, one at a time: processes keep memory that
// earlier programs freed, and those of another cluster would take a share of the libraries.
func compareMemory(b *testing.B, cases []speedCase, names []string) {
	if !slices.Contains(names, goColumn) || !slices.Contains(names, stockColumn) {
		b.Skipf("this needs the columns %s and %s", goColumn, stockColumn)
	}
	var rows []memoryRow
	for i, c := range cases {
		if i+1 < len(cases) && cases[i+1].Name == c.Name {
			continue // the larger size follows
		}
		runs, peaks := map[string]speedRun{}, map[string]float64{}
		for _, name := range []string{goColumn, stockColumn} {
			col := startColumn(b, name)
			servers := col.servers()
			peak := peakMemory(b.Context(), servers, func() { runs[name] = col.run(c, seedStride) })
			peaks[name] = sum(peak)
			if speedVerbose {
				fmt.Printf("%-32s %-9s %7.0f MiB  %s\n", c, name, sum(peak), servers.beside("%.0f", peak))
			}
			col.stop()
		}
		expectOneAnswer(b, c, runs)
		rows = append(rows, memoryRow{c, peaks[goColumn], peaks[stockColumn]})
	}
	printMemory(rows)
}

func expectOneAnswer(b *testing.B, c speedCase, runs map[string]speedRun) {
	answers := map[string][]string{}
	for name, run := range runs {
		answers[run.Answer] = append(answers[run.Answer], name)
	}
	if len(answers) > 1 {
		b.Errorf("%s: the answers differ: %v", c, answers)
	}
}
