package hadoop

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

// LogFile is the one of a container's logs that all its output goes to.
const LogFile = "stderr"

// A NodeManager puts lines of its own before a log, and after it.
var logHeader = regexp.MustCompile(`(?m)^LogLength:(\d+)\nLogContents:\n`)

// Log returns the last bytes of a container's log, and the length of all of it.
func (y *YARN) Log(ctx context.Context, c Container, last int64) (text []byte, length int64, err error) {
	scheme, _, _ := strings.Cut(y.addresses[0], "://")
	node := service{Client: y.Client, role: nodeManager, addresses: []string{scheme + "://" + c.Node}}
	node.secure.Store(y.Secure())
	got, err := node.do(ctx, call{
		method: http.MethodGet, path: "/ws/v1/node/containers/" + c.ID + "/logs/" + LogFile, query: url.Values{"size": {fmt.Sprint(-last)}},
	})
	if got == nil || err != nil && got.status != http.StatusNotFound {
		return nil, 0, err
	}
	// A node has no log of a container that has yet to run, or whose logs it has moved to HDFS.
	header := logHeader.FindSubmatch(got.body)
	if header == nil {
		return nil, 0, fmt.Errorf("the log of %s is %w on %s; try yarn logs -containerId %[1]s", c.ID, backend.ErrNotFound, c.Node)
	}
	length, err = strconv.ParseInt(string(header[1]), 10, 64)
	_, text, _ = bytes.Cut(got.body, header[0])
	return text[:min(int64(len(text)), length, last)], length, err
}

// Tail returns the last lines of a container's log. A node that has died gets little time.
func (y *YARN) Tail(ctx context.Context, c Container) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	text, _, err := y.Log(ctx, c, 16<<10)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n"), err
}

const tailLines = 20

// clutter is what YARN's diagnostics have beside their sense: times, Java's stacks, and lists of processes.
var clutter = regexp.MustCompile(`(?m)\[\d{4}-\d\d-\d\d [\d:.]+\]|^\s+(at .*|\.\.\. \d+ more|\|- .*)$|^Dump of the process-tree.*`)

// Tidy makes diagnostics readable.
func Tidy(diagnostics string) string {
	var lines []string
	for line := range strings.Lines(clutter.ReplaceAllString(diagnostics, "")) {
		if line = strings.TrimSpace(line); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}
