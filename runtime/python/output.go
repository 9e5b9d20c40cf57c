package python

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"
)

const (
	tailLines = 20
	// The first of a chain of tracebacks, which has the cause, is often above the tail.
	keptLines = 150
	// Longer lines are split, so that output without newlines takes no more memory.
	maxLineBytes = 4096
)

// output passes a process's lines on to a log, and remembers the last ones.
type output struct {
	mu   sync.Mutex
	tail []string
}

func (o *output) copy(from io.Reader, to io.Writer, prefix string) {
	lines := bufio.NewReaderSize(from, maxLineBytes)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		// A full disk must not stop the process, so a line that cannot be logged is dropped.
		_, _ = fmt.Fprintf(to, "%s%s\n", prefix, line)
		o.mu.Lock()
		o.tail = append(o.tail[max(0, len(o.tail)-keptLines+1):], string(line))
		o.mu.Unlock()
	}
}

func (o *output) lastLines(n int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.tail[max(0, len(o.tail)-n):], "\n")
}
