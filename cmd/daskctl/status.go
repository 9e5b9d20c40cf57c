package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/daskform/terraform-provider-dask/internal/manage"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	shownDecisions = 10
	shownIncidents = 3
	clearScreen    = "\x1b[H\x1b[2J"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func statusCommand() *cobra.Command {
	var asJSON, watch bool
	command := &cobra.Command{
		Use:   "status ID",
		Short: "Show pools, replicas, counts, problems, and the last decisions with their reasons",
		Args:  arguments(1),
		RunE: func(command *cobra.Command, args []string) error {
			id, cluster, err := find(command.Context(), args[0])
			if err != nil {
				return err
			}
			var shown []byte
			var showErr error
			show := func(status *spec.Status) bool {
				var page []byte
				if page, showErr = render(narrow(status, id.Pool), asJSON); showErr == nil && !bytes.Equal(page, shown) {
					if shown = page; watch && !asJSON && isTerminal(os.Stdout) {
						page = append([]byte(clearScreen), page...)
					}
					_, showErr = command.OutOrStdout().Write(page)
				}
				return !watch || showErr != nil
			}
			snapshot, err := cluster.Snapshot(command.Context())
			if err != nil || show(snapshot.Status) {
				return errors.Join(err, showErr)
			}
			for {
				status, err := cluster.Watch(command.Context(), show)
				if err != nil {
					return err
				}
				if status.Running || show(status) {
					return showErr
				}
				time.Sleep(time.Second) // the head is dead, and an apply may bring it back
			}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, one line for each status")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "print the status again whenever it changes")
	return command
}

// narrow leaves only what concerns one pool, if one is named.
func narrow(whole *spec.Status, pool string) *spec.Status {
	status := *whole
	if pool != "" {
		status.Capacity, status.Pools = whole.Pool(pool).Capacity, []spec.PoolStatus{whole.Pool(pool)}
		status.Problems, status.Incidents = manage.PoolProblems(whole, pool), spec.OfPool(whole.Incidents, pool)
		status.WorkerList = slices.DeleteFunc(slices.Clone(whole.WorkerList), func(w spec.WorkerStatus) bool { return w.Pool != pool })
		status.Decisions = slices.DeleteFunc(slices.Clone(whole.Decisions), func(d spec.Decision) bool { return d.Pool != pool })
	}
	return &status
}

func render(status *spec.Status, asJSON bool) ([]byte, error) {
	var page bytes.Buffer
	if asJSON {
		err := json.NewEncoder(&page).Encode(withEmptyLists(*status))
		return page.Bytes(), err
	}
	if status.Running {
		fmt.Fprintf(&page, "Cluster %s at %s (%s)\n", status.Cluster, status.Address, status.Versions)
		fmt.Fprintf(&page, "%s, %s, %s; %s running, %d waiting\n", spec.Count(status.Workers, "worker"), spec.Count(status.Threads, "thread"),
			spec.FormatBytes(status.MemoryBytes), spec.Count(status.RunningTasks, "task"), status.WaitingTasks)
	} else {
		fmt.Fprintf(&page, "Cluster %s is not running\n", status.Cluster)
	}
	printProblems(&page, "Problem", status.Problems)

	var pools, replicas, decisions [][]any
	for _, p := range status.Pools {
		pools = append(pools, []any{
			p.Name, p.Sizing, p.Desired, p.Pending, p.Starting, p.Ready, p.Draining, p.Workers, p.Threads, spec.FormatBytes(p.MemoryBytes),
		})
		for _, r := range p.Replicas {
			note := r.Reason
			if r.Outdated && note == "" {
				note = "outdated"
			}
			replicas = append(replicas, []any{r.Name, r.State, clock(r.Since), r.Workers, note})
		}
	}
	for _, d := range last(status.Decisions, shownDecisions) {
		decisions = append(decisions, []any{clock(d.Time), d.Pool, strings.TrimSpace(d.Action + " " + d.Replica), d.Reason})
	}
	printTable(&page, "POOL\tSIZING\tDESIRED\tPENDING\tSTARTING\tREADY\tDRAINING\tWORKERS\tTHREADS\tMEMORY", pools)
	printTable(&page, "REPLICA\tSTATE\tSINCE\tWORKERS\tNOTE", replicas)
	printTable(&page, "TIME\tPOOL\tDECISION\tREASON", decisions)
	printProblems(&page, "Earlier", last(status.Incidents, shownIncidents))
	return page.Bytes(), nil
}

// withEmptyLists spares scripts a check for null.
func withEmptyLists(s spec.Status) spec.Status {
	s.Pools, s.WorkerList, s.Decisions = copied(s.Pools), copied(s.WorkerList), copied(s.Decisions)
	s.Problems, s.Incidents = copied(s.Problems), copied(s.Incidents)
	for i := range s.Pools {
		s.Pools[i].Replicas = copied(s.Pools[i].Replicas)
	}
	return s
}

func copied[T any](items []T) []T { return append([]T{}, items...) }

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

func clock(t time.Time) string { return t.Local().Format(time.Stamp) }

func printProblems(page io.Writer, label string, problems []spec.Problem) {
	for _, p := range problems {
		when := ""
		if !p.Since.IsZero() {
			when = ", " + clock(p.Since)
		}
		fmt.Fprintf(page, "\n%s: %s (%s%s)\n  %s\n", label, p.Summary(), p.Severity, when, strings.ReplaceAll(p.Detail(), "\n", "\n  "))
	}
}

func printTable(page *bytes.Buffer, header string, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(page, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", header)
	for _, row := range rows {
		fmt.Fprintf(table, strings.Repeat("%v\t", len(row)-1)+"%v\n", row...)
	}
	_ = table.Flush() // a buffer takes all
}
