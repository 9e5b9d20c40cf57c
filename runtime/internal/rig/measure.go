//go:build unix

package rig

import (
	"fmt"
	"os"
	"syscall"
	"text/tabwriter"
)

// CPUSeconds is the user and system time of all threads of syscall.RUSAGE_SELF or RUSAGE_CHILDREN.
func CPUSeconds(who int) float64 {
	var used syscall.Rusage
	Must(0, syscall.Getrusage(who, &used))
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
}

// PrintTable aligns rows whose cells are parted by tabs.
func PrintTable(rows ...string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	Must(0, table.Flush())
}
