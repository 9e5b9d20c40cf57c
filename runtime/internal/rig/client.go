package rig

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/pki"
)

//go:embed client.py
var clientSource string

// Client is a real one, in client.py.
type Client struct{ dialogue *Dialogue }

// StartClient returns at once. The first Run waits until it has connected.
func StartClient(t testing.TB, scheduler string, bundle pki.Bundle) Client {
	dir := t.TempDir()
	for name, text := range map[string]string{"client.py": clientSource, "ca": bundle.CA, "certificate": bundle.Certificate, "key": bundle.Key} {
		Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cmd := exec.Command(Python(t), filepath.Join(dir, "client.py"), scheduler, dir)
	cmd.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1")
	return Client{StartDialogue(t, cmd)}
}

// Run returns the value of some Python's last line. Its lines may be indented with tabs.
func (c Client) Run(code string) any {
	c.dialogue.t.Helper()
	return Ask[any](c.dialogue, strings.ReplaceAll(code, "\t", ""))
}
