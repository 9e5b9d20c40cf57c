//go:build unix

package scheduler

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/pki"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

const (
	loopback = "127.0.0.1"
	// testPatience is for a machine that is very busy.
	testPatience = 2 * time.Minute
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > testPatience {
			t.Fatal("it never came about that", what)
		}
	}
}

// cluster is what peers need to reach a scheduler of either engine.
type cluster struct {
	testing.TB
	config    engine.SchedulerConfig
	authority *pki.Authority
	replica   *pki.Identity
	// info is set by whoever starts the scheduler.
	info engine.Info
}

func newCluster(t testing.TB, engineName string, settings map[string]string) *cluster {
	python := os.Getenv("LAB_PYTHON")
	if python == "" {
		t.Skip("make test sets LAB_PYTHON to an interpreter that has Dask")
	}
	c := &cluster{TB: t, authority: must(pki.NewAuthority("test", 1, time.Now()))}
	c.replica = must(pki.NewIdentity(c.credentials(pki.Replica)))
	c.config = engine.SchedulerConfig{
		Engine: engineName, Hosts: []string{loopback}, Credentials: c.credentials(pki.Scheduler),
		Software: spec.Software{Python: python, Config: settings, Env: map[string]string{"OPENBLAS_NUM_THREADS": "1"}},
	}
	return c
}

func (c *cluster) credentials(role pki.Role) pki.Bundle {
	return must(c.authority.Issue(role, string(role), time.Now(), time.Hour))
}

// socket has had no handshake.
func (c *cluster) socket() net.Conn {
	socket := must(net.Dial("tcp", strings.TrimPrefix(c.info.Address, "tls://")))
	c.Cleanup(func() { _ = socket.Close() })
	return socket
}

func (c *cluster) secure(socket net.Conn) net.Conn {
	return tls.Client(socket, c.replica.Dialer(pki.Scheduler))
}

func (c *cluster) dial() *wire.Conn { return must(wire.Greet(c.secure(c.socket()))) }

// dialogue is a child process that answers each line of JSON with one.
type dialogue struct {
	t         testing.TB
	questions *json.Encoder
	answers   *json.Decoder
	stop      func() (log string)
}

func startDialogue(t testing.TB, cmd *exec.Cmd) *dialogue {
	var log bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &log, time.Second
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(0, cmd.Start())
	stop := func() string {
		_ = input.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		return log.String()
	}
	t.Cleanup(func() { stop() })
	return &dialogue{t, json.NewEncoder(input), json.NewDecoder(bufio.NewReader(output)), stop}
}

func ask[Answer any](d *dialogue, question any) (answer Answer) {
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

// realClient is testdata/client.py.
type realClient struct{ *dialogue }

func (c *cluster) realClient() realClient {
	dir, bundle := c.TempDir(), c.credentials(pki.Client)
	for name, text := range map[string]string{"ca": bundle.CA, "certificate": bundle.Certificate, "key": bundle.Key} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cmd := exec.Command(c.config.Software.Python, "testdata/client.py", c.info.Address, dir)
	cmd.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1")
	return realClient{startDialogue(c.TB, cmd)}
}

// run returns the value of some Python's last line. Its lines may be indented with tabs.
func (c realClient) run(code string) any {
	c.t.Helper()
	return ask[any](c.dialogue, strings.ReplaceAll(code, "\t", ""))
}
