//go:build unix

package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// keptLogLines is the default of Dask's distributed.admin.log-length.
const keptLogLines = 10_000

// logbook is a logger that keeps its latest lines for Client.get_scheduler_logs. It has its own lock.
type logbook struct {
	hclog.Logger

	mu    sync.Mutex
	lines []logLine
}

type logLine struct {
	at          float64
	level, text string
}

func (l *logbook) Info(message string, pairs ...any) {
	l.Logger.Info(message, pairs...)
	l.keep("INFO", message, pairs)
}

func (l *logbook) Warn(message string, pairs ...any) {
	l.Logger.Warn(message, pairs...)
	l.keep("WARNING", message, pairs)
}

func (l *logbook) Error(message string, pairs ...any) {
	l.Logger.Error(message, pairs...)
	l.keep("ERROR", message, pairs)
}

func (l *logbook) keep(level, message string, pairs []any) {
	text := fmt.Appendf(nil, "%s - daskd.scheduler - %s - %s", time.Now().Format("2006-01-02 15:04:05,000"), level, message)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		text = fmt.Appendf(text, " %v=%v", pairs[0], pairs[1])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Python would fail to read a whole reply for one byte that is not UTF-8.
	if l.lines = append(l.lines, logLine{now(), level, strings.ToValidUTF8(string(text), "?")}); len(l.lines) > keptLogLines {
		l.lines = l.lines[1:]
	}
}

// recent has the newest line first.
func (l *logbook) recent(c call) (any, error) {
	most, since, timed := int(c.Get("n").Int()), c.Get("start").Float(), c.Get("timestamps").Bool()
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines [][]any
	for _, line := range slices.Backward(l.lines) {
		switch {
		case most > 0 && len(lines) == most || line.at < since:
			return lines, nil
		case timed:
			lines = append(lines, []any{line.at, line.level, line.text})
		default:
			lines = append(lines, []any{line.level, line.text})
		}
	}
	return lines, nil
}
