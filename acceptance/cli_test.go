//go:build unix

package acceptance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/daskform/terraform-provider-dask/provider"
)

// cli runs Terraform with the provider installed from a mirror, for what the
// testing framework cannot do: signals, exit codes and generated configuration.
type cli struct {
	lab *lab
	dir string
	// env adds to the test's own.
	env []string
}

func (l *lab) cli(blocks ...string) *cli {
	l.t.Helper()
	check(buildProvider())
	c := &cli{lab: l, dir: l.t.TempDir()}
	c.write(blocks...)
	c.exits(0, "init")
	return c
}

func (c *cli) write(blocks ...string) {
	required := `terraform {
  required_providers {
    dask = { source = "` + provider.Address + `" }
  }
}
`
	check(os.WriteFile(filepath.Join(c.dir, "main.tf"), []byte(required+c.lab.config(blocks...)), 0o600))
}

// start gives Terraform and its provider a process group, for a test to signal.
func (c *cli) start(command string) (*exec.Cmd, *bytes.Buffer) {
	cmd, output := exec.Command(os.Getenv("TF_ACC_TERRAFORM_PATH"), slices.Insert(strings.Fields(command), 1, "-no-color")...), &bytes.Buffer{}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = c.dir, output, output, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), c.env...)
	check(cmd.Start())
	return cmd, output
}

func (c *cli) exits(code int, command string) string {
	c.lab.t.Helper()
	cmd, output := c.start(command)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		c.lab.t.Fatalf("terraform %s exited with %d, not %d:\n%s", command, cmd.ProcessState.ExitCode(), code, output)
	}
	return output.String()
}

func (c *cli) apply() {
	c.lab.t.Helper()
	c.exits(0, "apply -auto-approve")
}

func (c *cli) destroy() {
	c.lab.t.Helper()
	c.exits(0, "destroy -auto-approve")
	equal(c.lab.t, "what destroy left", c.lab.backend.Leftovers(), nil)
}

// runExample applies the backend's own, computes on it and destroys it.
func (l *lab) runExample(env ...string) {
	terraform := l.cli()
	check(os.WriteFile(filepath.Join(terraform.dir, "main.tf"), must(os.ReadFile("../examples/"+backendName+"/main.tf")), 0o600))
	terraform.env = env
	terraform.apply()
	l.expectDaskctl(0, "499500", "run", terraform.exits(0, "output -raw cluster_id"), "--", python, "-c",
		"import distributed; print(distributed.Client().submit(sum, range(1000)).result())")
	terraform.exits(0, "plan -detailed-exitcode")
	terraform.destroy()
}
