// Package scenario plays the readable tests of a state machine. A file is blocks with
// blank lines between: commands, a divider, and then the output that they should give.
package scenario

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the actual; then review the diff")

const divider = "----\n"

// World is what one file is played in.
type World struct {
	Do func(command string)
	// Output is what has happened since it was last called, and where things stand.
	Output func() string
	// Check, if set, follows the last block.
	Check func()
}

// PlayAll plays each file in testdata in a new world.
func PlayAll(t *testing.T, begin func(*testing.T) World) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { play(t, path, begin(t)) })
	}
}

func play(t *testing.T, path string, w World) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var blocks []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		script, want, _ := strings.Cut(block+"\n", divider)
		for line := range strings.Lines(script) {
			if !strings.HasPrefix(line, "#") {
				w.Do(line)
			}
		}
		got := w.Output()
		if got != want && !*rewrite {
			t.Fatalf("%s:\n%s---- got\n%s---- want\n%s", path, script, got, want)
		}
		blocks = append(blocks, script+divider+got)
	}
	if w.Check != nil {
		w.Check()
	}
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
