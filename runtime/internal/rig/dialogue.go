package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"
	"time"
)

// Dialogue is a child process that answers each line of JSON with one.
type Dialogue struct {
	t         testing.TB
	questions *json.Encoder
	answers   *json.Decoder
	stop      func() (log string)
}

// StartDialogue runs the process until the test ends.
func StartDialogue(t testing.TB, cmd *exec.Cmd) *Dialogue {
	var log bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &log, time.Second
	input, output := Must(cmd.StdinPipe()), Must(cmd.StdoutPipe())
	Must(0, cmd.Start())
	stop := func() string {
		_ = input.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		return log.String()
	}
	t.Cleanup(func() { stop() })
	return &Dialogue{t, json.NewEncoder(input), json.NewDecoder(bufio.NewReader(output)), stop}
}

// Ask fails the test, with what the process has said, if it gives no answer.
func Ask[Answer any](d *Dialogue, question any) (answer Answer) {
	d.t.Helper()
	err := d.questions.Encode(question)
	if err == nil {
		err = d.answers.Decode(&answer)
	}
	if err != nil {
		d.t.Fatalf("%v, from a process that said:\n%s", err, d.stop())
	}
	return answer
}
