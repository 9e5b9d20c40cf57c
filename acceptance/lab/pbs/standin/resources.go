//go:build linux

package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// amounts holds resources in cores, bytes and seconds.
type amounts map[string]int64

// nodeResources are those that a job takes from the node, in the order that the scheduler checks them.
var nodeResources = []string{"ncpus", "mem", "ngpus"}

var resourceForms = map[string]*regexp.Regexp{
	"ncpus":    regexp.MustCompile(`^\d+$`),
	"ngpus":    regexp.MustCompile(`^\d+$`),
	"mem":      regexp.MustCompile(`(?i)^\d+[kmgt]?b?$`),
	"walltime": regexp.MustCompile(`^\d+(:\d+){0,2}$`),
}

var sizeUnits = []string{"b", "kb", "mb", "gb", "tb"}

func parseAmount(resource, text string) (amount int64, ok bool) {
	if form := resourceForms[resource]; form == nil || !form.MatchString(text) {
		return 0, false
	}
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgtb")
	for part := range strings.SplitSeq(digits, ":") {
		number, _ := strconv.ParseInt(part, 10, 64)
		amount = amount*60 + number
	}
	if digits != text {
		amount <<= 10 * strings.IndexByte("bkmgt", text[len(digits)])
	}
	return amount, true
}

func formatAmount(resource string, amount int64) string {
	switch resource {
	case "walltime":
		return fmt.Sprintf("%02d:%02d:%02d", amount/3600, amount/60%60, amount%60)
	case "mem":
		unit := 0
		for ; amount > 0 && amount%1024 == 0 && unit < len(sizeUnits)-1; unit++ {
			amount /= 1024
		}
		return fmt.Sprint(amount, sizeUnits[unit])
	}
	return fmt.Sprint(amount)
}

// readResources fills in what the job needs from the values of -l. The first value of each counts.
func (j *job) readResources(lists []string) reply {
	asked := map[string]string{}
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			name, value, _ := strings.Cut(item, "=")
			asked[name] = cmp.Or(asked[name], value)
		}
	}
	j.needs = amounts{}
	for name, value := range asked {
		switch name {
		case "select":
		case "walltime":
			seconds, ok := parseAmount(name, value)
			if !ok {
				return failure(166, "qsub: Illegal attribute or resource value Resource_List.walltime")
			}
			j.needs[name] = seconds
		case "ncpus", "mem", "ngpus":
			if asked["select"] == "" {
				return unsupported("qsub", name+" outside a select")
			}
			return failure(5, `qsub: "-lresource=" cannot be used with "select" or "place", resource is: %s`, name)
		case "place":
			j.scatter = value == "scatter"
		default:
			return failure(187, "qsub: Unknown resource: %s", name)
		}
	}
	j.selection = cmp.Or(asked["select"], "1:ncpus=1")
	return j.readSelection()
}

// readSelection sums the job's chunks, since limits apply to the sum.
func (j *job) readSelection() reply {
	if strings.Contains(j.selection, "+") {
		return unsupported("qsub", "chunks of several kinds")
	}
	items := strings.Split(j.selection, ":")
	j.chunks = 1
	if count, ok := parseAmount("ncpus", items[0]); ok && count > 0 {
		j.chunks, items = count, items[1:]
	}
	j.needs["ncpus"] = j.chunks
	for _, item := range items {
		name, value, _ := strings.Cut(item, "=")
		if !slices.Contains(nodeResources, name) {
			return failure(187, "qsub: Unknown resource: %s", name)
		}
		amount, ok := parseAmount(name, value)
		if !ok {
			return failure(166, "qsub: Illegal attribute or resource value select.%s", name)
		}
		j.needs[name] = j.chunks * amount
	}
	return reply{}
}
