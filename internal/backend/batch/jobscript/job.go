// Package jobscript turns specs into what a batch system is given. It does no
// I/O, so a plan shows the same script that the head will submit.
package jobscript

import (
	"math"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Job is one kind of job, on one system.
type Job struct {
	Dialect  dialect.Dialect
	Request  dialect.Request
	Settings spec.Job
}

// OfPool is the job of one replica.
func OfPool(d dialect.Dialect, pool *spec.Pool) Job {
	return newJob(d, pool.OnBatch().Job, int(math.Ceil(pool.Cores)), pool.GPUs, pool.Memory)
}

// OfHead is the job of a head.
func OfHead(d dialect.Dialect, head *spec.HeadJob) Job {
	return newJob(d, head.Job, head.Cores, 0, head.Memory)
}

func newJob(d dialect.Dialect, s spec.Job, cores, gpus int, memory spec.Size) Job {
	return Job{Dialect: d, Settings: s, Request: dialect.Request{
		Queue: s.Queue, Account: s.Account, Walltime: s.Walltime.Value(), Cores: cores, GPUs: gpus, Memory: memory.Bytes(),
		ResourceSpec: s.ResourceSpec, MemoryPerCPU: s.MemoryPerCPU, MemoryResource: s.MemoryResource, ParallelEnvironment: s.ParallelEnvironment,
	}}
}

// own are the directives that the dialect writes, with their prefix.
func (j Job) own() (lines []string) {
	for _, directive := range j.Dialect.Directives(j.Request) {
		lines = append(lines, j.Dialect.Syntax().Prefix+" "+directive)
	}
	return lines
}

// extra are the user's directives, without the prefix that they may have been copied with.
func (j Job) extra() (directives []string) {
	for _, directive := range j.Settings.Directives {
		directives = append(directives, strings.TrimSpace(strings.TrimPrefix(directive, j.Dialect.Syntax().Prefix)))
	}
	return directives
}

// header is the top of the script, up to its first own command.
func (j Job) header() []string {
	syntax := j.Dialect.Syntax()
	first := slices.DeleteFunc(j.own(), func(line string) bool {
		return slices.ContainsFunc(j.Settings.SkipDirectives, func(skip string) bool { return strings.Contains(line, skip) })
	})
	var second []string
	for _, directive := range j.extra() {
		second = append(second, syntax.Prefix+" "+directive)
	}
	if syntax.FirstWins {
		first, second = second, first
	}
	// A login shell, since that is where sites define `module`.
	return slices.Concat([]string{"#!/bin/bash -l"}, first, second, []string{""}, syntax.Opening)
}

// sets returns the first of some options that an extra directive has.
func (j Job) sets(options []string) string {
	for _, directive := range j.extra() {
		for word := range strings.FieldsSeq(directive) {
			name, _, _ := strings.Cut(word, "=")
			if slices.Contains(options, name) {
				return name
			}
		}
	}
	return ""
}

// IsPlain reports whether the job asks for just what its Request says, so that a verdict on that holds for the job.
func (j Job) IsPlain() bool {
	return j.Settings.ResourceSpec == "" && len(j.Settings.SkipDirectives) == 0 && len(j.Settings.SubmitCommand) == 0 &&
		j.sets(j.Dialect.Syntax().Sizing) == ""
}
