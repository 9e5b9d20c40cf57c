package spec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Software is the Python that a scheduler or worker runs in, and its settings.
type Software struct {
	Python string            `json:"python,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Config map[string]string `json:"config,omitempty"`
}

// Over lays s over base, as a pool's settings lie over its cluster's.
func (s Software) Over(base Software) Software {
	merged := Software{Python: cmp.Or(s.Python, base.Python), Env: map[string]string{}, Config: map[string]string{}}
	for _, layer := range []Software{base, s} {
		maps.Copy(merged.Env, layer.Env)
		for key, value := range layer.Config {
			merged.Config[canonicalKey(key)] = value
		}
	}
	return merged
}

// Dask takes a hyphen and an underscore for the same in its own keys. The
// names of environment variables, under the two environ keys, are exact.
func canonicalKey(key string) string {
	if !strings.HasPrefix(key, "distributed.") {
		return key
	}
	if section, variable, found := strings.Cut(key, "environ."); found {
		return strings.ReplaceAll(section, "_", "-") + "environ." + variable
	}
	for _, free := range []string{"distributed.worker.resources.", "distributed.scheduler.default-task-durations.", "distributed.logging."} {
		if len(key) > len(free) && strings.ReplaceAll(key[:len(free)], "_", "-") == free {
			return free + key[len(free):]
		}
	}
	return strings.ReplaceAll(key, "_", "-")
}

// reservedConfig lists the Dask settings that would break a promise, and what to do instead.
var reservedConfig = map[string]string{
	"distributed.comm.tls":                "every cluster has mutual TLS with its own CA",
	"distributed.comm.require-encryption": "every cluster has mutual TLS with its own CA",
	"distributed.scheduler.idle-timeout":  "give the pools a dask_autoscaler with min_replicas = 0",
	"distributed.nanny.preload":           "there is no Python nanny; use distributed.worker.preload",
	"distributed.worker.resources":        "use the pool's resources attribute",
}

var (
	envNamePattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	configKeyPattern = regexp.MustCompile(`^[^.\s]+(\.[^.\s]+)*$`)
)

func (s Software) validate(f *faults) {
	f.check("python", checkInterpreter(s.Python))
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		f.check("env", checkVariable(name, s.Env[name]))
	}
	spellings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(s.Config)) {
		f.check("config", checkConfigKey(key))
		f.check("config", checkThreshold(key, s.Config[key]))
		if other, taken := spellings[canonicalKey(key)]; taken {
			f.check("config", fmt.Errorf("%q and %q are the same setting; keep one", other, key))
		}
		spellings[canonicalKey(key)] = key
	}
}

func checkInterpreter(python string) error {
	switch {
	case python != strings.TrimSpace(python):
		return fmt.Errorf("%q starts or ends with white space; remove it, with trimspace() if the path comes from a file", python)
	case strings.Contains(python, "/") && !strings.HasPrefix(python, "/") && !strings.HasPrefix(python, "~/"):
		return fmt.Errorf("%q is a relative path, and the cluster does not run in this folder; write abspath(%[1]q), or the whole path if a saved plan is applied from another folder", python)
	}
	return nil
}

func checkVariable(name, value string) error {
	switch {
	case !envNamePattern.MatchString(name):
		return fmt.Errorf("%q is not a variable's name; use letters, digits and underscores, not starting with a digit", name)
	case strings.HasPrefix(name, "DASKD_"):
		return fmt.Errorf("%s is reserved; use a name that does not start with DASKD_", name)
	case strings.ContainsRune(value, 0):
		return fmt.Errorf("the value of %s holds a NUL character, which no variable can; encode it", name)
	}
	return nil
}

func checkConfigKey(key string) error {
	if !configKeyPattern.MatchString(key) {
		return fmt.Errorf(`%q is not a Dask setting; write a dotted key such as "distributed.scheduler.allowed-failures"`, key)
	}
	for reserved, instead := range reservedConfig {
		if strings.HasPrefix(canonicalKey(key)+".", reserved+".") {
			return fmt.Errorf("%q cannot be set: %s", key, instead)
		}
	}
	return nil
}

var memoryThreshold = regexp.MustCompile(`^distributed\.worker\.memory\.(target|spill|pause|terminate)$`)

// checkThreshold matters because Dask multiplies whatever it is given, text too, by the memory limit.
func checkThreshold(key, value string) error {
	fraction, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if !memoryThreshold.MatchString(key) || strings.EqualFold(value, "false") || err == nil && fraction > 0 && fraction <= 1 {
		return nil
	}
	return fmt.Errorf("%s is %q; write a fraction of the worker's memory, such as 0.95, or false", key, value)
}
