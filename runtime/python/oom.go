//go:build unix

package python

import (
	"os"
	"regexp"
	"strconv"
)

var oomKillLine = regexp.MustCompile(`(?m)^oom_kill (\d+)$`)

// oomKills counts the processes of this container that the kernel killed for
// memory, under either version of cgroups. Outside a container it stays 0.
func oomKills() int {
	for _, path := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		data, _ := os.ReadFile(path) // a machine has at most one of them
		if m := oomKillLine.FindSubmatch(data); m != nil {
			kills, _ := strconv.Atoi(string(m[1]))
			return kills
		}
	}
	return 0
}
