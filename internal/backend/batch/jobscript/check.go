package jobscript

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Check lists the settings of a spec that do not suit a system.
func Check(d dialect.Dialect, s spec.Spec) (faults []spec.Fault) {
	switch s := s.(type) {
	case *spec.Pool:
		return OfPool(d, s).check("batch.")
	case *spec.Cluster:
		settings, programs := s.OnBatch(), d.Syntax().Programs
		for _, program := range slices.Sorted(maps.Keys(settings.Commands)) {
			if !slices.Contains(programs, program) {
				faults = append(faults, spec.Fault{
					Attribute: "batch.commands",
					Message:   fmt.Sprintf("%q is never run; the commands are %s", program, strings.Join(programs, ", ")),
				})
			}
		}
		if settings.HeadJob != nil {
			faults = append(faults, OfHead(d, settings.HeadJob).check("batch.head_job.")...)
		}
	}
	return faults
}

func (j Job) check(at string) (faults []spec.Fault) {
	syntax := j.Dialect.Syntax()
	fault := func(attribute, format string, args ...any) {
		faults = append(faults, spec.Fault{Attribute: at + attribute, Message: fmt.Sprintf(format, args...)})
	}
	only := func(attribute string, set bool) {
		if set && !slices.Contains(syntax.Settings, attribute) {
			fault(attribute, "it does not apply to %s; leave it out", syntax.Title)
		}
	}
	only("memory_per_cpu", j.Settings.MemoryPerCPU)
	only("memory_resource", j.Settings.MemoryResource != "")
	only("parallel_environment", j.Settings.ParallelEnvironment != "")

	for _, name := range [][2]string{{"queue", j.Settings.Queue}, {"account", j.Settings.Account}} {
		if i := strings.IndexAny(name[1], syntax.Unwritable); i >= 0 {
			fault(name[0], "%s takes no %q in it", syntax.Title, name[1][i])
		}
	}
	for _, directive := range j.extra() {
		if !strings.HasPrefix(directive, "-") {
			fault("directives", "%q is not an option of %s, which starts with a hyphen", directive, syntax.Programs[0])
		}
	}
	for _, lines := range [][2]string{{"resource_spec", j.Settings.ResourceSpec}, {"directives", strings.Join(j.extra(), " ")}} {
		if syntax.Walltime != "" && strings.Contains(lines[1], syntax.Walltime) {
			fault(lines[0], "it sets a walltime, which the head must know ahead; set %swalltime", at)
		}
	}
	if option := j.sets(syntax.Reserved); option != "" {
		fault("directives", "%s cannot be set: with it, the head could not follow the job and its log", option)
	}
	for _, skip := range j.Settings.SkipDirectives {
		if !slices.ContainsFunc(j.own(), func(line string) bool { return strings.Contains(line, skip) }) {
			fault("skip_directives", "%q is in none of the job's directives, which are:\n%s", skip, strings.Join(j.own(), "\n"))
			faults[len(faults)-1].Related = []string{"cores", "memory", "gpus"}
		}
	}
	return faults
}
