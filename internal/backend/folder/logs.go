package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	logTailLines = 20
	// A log that passes maxLogBytes is cut to its last keptLogBytes.
	maxLogBytes  = 16 << 20
	keptLogBytes = 4 << 20
	trimInterval = 10 * time.Second
	// keptLogs is how many ended replicas keep their logs.
	keptLogs       = 50
	followInterval = 200 * time.Millisecond
)

// HeadLog is the path of the head's log.
func (f Folder) HeadLog() string { return f.Path(LogsDir, "head.log") }

// ReplicaLog is the path of a replica's log.
func (f Folder) ReplicaLog(name string) string { return f.Path(ReplicaLog(name)) }

// ReplicaLog is that path within any cluster's folder.
func ReplicaLog(name string) string { return LogsDir + "/replica." + name + ".log" }

// readLog returns the whole lines from an offset on, but no more than limit
// bytes from the end, and the offset after them.
func readLog(path string, from, limit int64) ([]byte, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, from, IgnoreAbsent(err)
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, from, err
	}
	start := max(min(from, size), size-limit)
	data, err := io.ReadAll(io.NewSectionReader(file, start, size-start))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	end := start + int64(len(data))
	if start > from {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return data, end, err
}

func tail(data []byte, n int) [][]byte {
	lines := slices.Collect(bytes.Lines(data))
	if n > 0 {
		return lines[max(0, len(lines)-n):]
	}
	return lines
}

// LastLines is the tail of a log, or why it cannot be read.
func LastLines(path string) string {
	data, _, err := readLog(path, 0, 16<<10)
	if err != nil {
		return err.Error()
	}
	return string(bytes.TrimSpace(bytes.Join(tail(data, logTailLines), nil)))
}

// FindLine returns the first match near the end of a log, if any.
func FindLine(path string, pattern *regexp.Regexp) string {
	data, _, _ := readLog(path, 0, 128<<10) // LastLines tells of one that cannot be read
	return string(pattern.Find(data))
}

// loggedReplicas lists the replicas that have a log, the one written longest ago first.
func (f Folder) loggedReplicas() ([]string, error) {
	entries, err := os.ReadDir(f.Path(LogsDir))
	var names []string
	written := map[string]time.Time{}
	for _, entry := range entries {
		name, isReplica := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".log"), "replica.")
		if info, err := entry.Info(); isReplica && err == nil {
			names, written[name] = append(names, name), info.ModTime()
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return written[a].Compare(written[b]) })
	return names, IgnoreAbsent(err)
}

func (f Folder) pruneLogs() error {
	names, err := f.loggedReplicas()
	ended := slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Stat(f.ReplicaDir(name))
		return err == nil
	})
	for _, name := range ended[:max(0, len(ended)-keptLogs)] {
		err = errors.Join(err, os.RemoveAll(f.ReplicaLog(name)))
	}
	return err
}

// TrimLogs bounds the cluster's logs until ctx ends.
func (f Folder) TrimLogs(ctx context.Context) { TrimLogsIn(ctx, f.Path(LogsDir)) }

// TrimLogsIn cuts logs in place, since their writers hold them open for appending.
func TrimLogsIn(ctx context.Context, dir string) {
	for wait.For(ctx, trimInterval) {
		entries, _ := os.ReadDir(dir) // the next round tries again
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Size() > maxLogBytes {
				_ = trimLog(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

func trimLog(path string) error {
	kept, _, err := readLog(path, 0, keptLogBytes)
	if err != nil {
		return err
	}
	return os.WriteFile(path, kept, 0o600)
}

// Logs copies logs to w.
func (f Folder) Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	offsets := map[string]int64{}
	for first := true; ; first = false {
		logs, err := f.selectLogs(id, query.Replica)
		if err != nil {
			return err
		}
		if len(logs) == 0 && first && !query.Follow {
			return fmt.Errorf("%s has no such log: %w", id.Describe(), backend.ErrNotFound)
		}
		for _, log := range logs {
			data, end, err := readLog(log.path, offsets[log.path], 2*maxLogBytes)
			if err != nil {
				return err
			}
			offsets[log.path] = end
			for _, line := range tail(data, query.Tail) {
				if _, err := fmt.Fprintf(w, "%s%s", log.prefix, line); err != nil {
					return err
				}
			}
		}
		if !query.Follow {
			return nil
		}
		query.Tail = 0
		if !wait.For(ctx, followInterval) {
			return nil
		}
	}
}

type logFile struct{ path, prefix string }

func (f Folder) selectLogs(id spec.ID, replica string) ([]logFile, error) {
	if id.Kind == spec.KindCluster && replica == "" {
		return []logFile{{path: f.HeadLog()}}, nil
	}
	names, err := f.loggedReplicas()
	var logs []logFile
	for _, name := range names {
		if name == replica {
			logs = append(logs, logFile{path: f.ReplicaLog(name)})
		} else if replica == "" && PoolOf(name) == id.Pool {
			logs = append(logs, logFile{path: f.ReplicaLog(name), prefix: name + " | "})
		}
	}
	return logs, err
}
