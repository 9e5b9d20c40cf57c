//go:build unix

package acceptance

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// client is a Python process with a Client named c, which lives across steps.
// testdata/client.py has what else its code may use.
type client struct {
	lab     *lab
	input   io.WriteCloser
	answers *json.Decoder
	cmd     *exec.Cmd
	log     string
}

// client connects as users do, through daskctl run.
func (l *lab) client() *client {
	return l.startClient(exec.Command(daskctlPath(), "run", l.id(), "--", python, "testdata/client.py"))
}

// clientWith connects with nothing but some variables.
func (l *lab) clientWith(env ...string) *client {
	cmd := exec.Command(python, "testdata/client.py")
	cmd.Env = append(os.Environ(), env...)
	return l.startClient(cmd)
}

func (l *lab) startClient(cmd *exec.Cmd) *client {
	l.t.Helper()
	c := &client{lab: l, cmd: cmd, input: must(cmd.StdinPipe()), answers: json.NewDecoder(must(cmd.StdoutPipe()))}
	c.log = filepath.Join(l.t.TempDir(), "client.log")
	log := must(os.Create(c.log))
	defer log.Close()
	cmd.Stderr = log
	check(cmd.Start())
	l.t.Cleanup(c.close)
	c.do("pass")
	return c
}

func (c *client) close() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	_ = c.cmd.Wait()
}

// eval runs Python, and decodes the value of its last expression.
func (c *client) eval(into any, code string) {
	c.lab.t.Helper()
	defer time.AfterFunc(patience, func() { _ = c.cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	answer := struct {
		Value any
		Error string
	}{Value: into}
	err := json.NewEncoder(c.input).Encode(code)
	if err == nil {
		err = c.answers.Decode(&answer)
	}
	if err != nil || answer.Error != "" {
		status, _ := c.lab.daskctl("status", c.lab.id())
		c.lab.t.Fatalf("%s\nfailed or hung: %v %s\n%s\n%s\n%s", code, err, answer.Error, must(os.ReadFile(c.log)), status, c.lab.logs())
	}
}

func (c *client) do(code string) {
	c.lab.t.Helper()
	c.eval(nil, code)
}

func (c *client) text(code string) (text string) {
	c.lab.t.Helper()
	c.eval(&text, code)
	return text
}

// expect compares a value with JSON.
func (c *client) expect(code, wantJSON string) {
	c.lab.t.Helper()
	var got, want any
	c.eval(&got, code)
	check(json.Unmarshal([]byte(wantJSON), &want))
	equal(c.lab.t, code, got, want)
}

func (c *client) raises(code, pattern string) {
	c.lab.t.Helper()
	matches(c.lab.t, code, c.text("error_of(lambda: "+code+")"), pattern)
}

func (c *client) awaitWarning(pattern string) {
	c.lab.t.Helper()
	c.lab.eventually("the Client is warned of "+pattern, func() bool { return loosely(pattern).MatchString(c.text(`"\n".join(warned)`)) })
}

// scatterEverywhere puts data that cannot be recomputed on each worker.
func (c *client) scatterEverywhere() {
	c.lab.t.Helper()
	c.do(`kept = {w: c.scatter(f"only on {w}", workers=[w]) for w in c.nthreads()}`)
}

func (c *client) expectScatteredData() {
	c.lab.t.Helper()
	c.expect(`len(kept) > 0 and all(future.result() == f"only on {w}" for w, future in kept.items())`, "true")
}
