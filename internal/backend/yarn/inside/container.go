// Package inside is what runs in a cluster's containers: the application master, which is the head, and replicas.
package inside

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/python"
)

// Container is the one that this process runs in.
type Container struct {
	// Host is the address by which YARN knows its node.
	Host string
	// Unfit is why no head or worker can run in it.
	Unfit error

	home        string
	credentials token.Credentials
}

// enter reads a container's brief, and sets the environment that Python inherits.
func enter(ctx context.Context, brief any) (c Container, err error) {
	data, err := os.ReadFile(os.Getenv("HADOOP_TOKEN_FILE_LOCATION"))
	if err != nil {
		return c, fmt.Errorf("this must run in a container of YARN: %w", err)
	}
	if c.credentials, err = token.ReadCredentials(data); err == nil {
		err = json.Unmarshal(c.credentials.Secrets[staging.BriefSecret], brief)
	}
	if err != nil {
		return c, fmt.Errorf("reading the container's credentials: %w", err)
	}
	address, err := net.ResolveIPAddr("ip", os.Getenv("NM_HOST"))
	if err != nil {
		return c, fmt.Errorf("finding this node's address: %w", err)
	}
	c.Host = address.String()
	if c.home, err = os.Getwd(); err != nil {
		return c, err
	}
	for dir := range strings.SplitSeq(os.Getenv("LOG_DIRS"), ",") {
		go folder.TrimLogsIn(ctx, dir)
	}
	c.Unfit = c.activate()
	// Python starts in HOME, which YARN by default sets to a folder that is nobody's.
	return c, errors.Join(os.Setenv("HOME", c.home), prepend("PYTHONPATH", c.home))
}

func prepend(variable, dir string) error {
	return os.Setenv(variable, strings.TrimSuffix(dir+":"+os.Getenv(variable), ":"))
}

// activate keeps the node's own Python from standing in, unseen, for an archive that has none.
func (c Container) activate() error {
	environment := filepath.Join(c.home, spec.EnvironmentDir)
	entries, err := os.ReadDir(environment)
	if err != nil {
		return folder.IgnoreAbsent(err)
	}
	interpreter := filepath.Join(environment, "bin", spec.DefaultPython)
	if _, err := os.Stat(interpreter); err == nil {
		return prepend("PATH", filepath.Dir(interpreter))
	}
	if target, err := os.Readlink(interpreter); err == nil {
		target, _ = os.Readlink(filepath.Join(filepath.Dir(interpreter), filepath.Base(target)))
		return spec.Problem{
			Code: spec.PythonMissing, Mend: "Install that Python on each node, or use conda-pack, which packs the interpreter too.",
			Message: fmt.Sprintf("the environment's bin/%s is a link to %s, which %s lacks", spec.DefaultPython, cmp.Or(target, "an interpreter"), os.Getenv("NM_HOST")),
		}
	}
	var names []string
	for _, entry := range entries[:min(len(entries), 8)] {
		names = append(names, entry.Name())
	}
	return spec.Problem{
		Code: spec.PythonMissing, Mend: "Make the archive with conda-pack or venv-pack, which put bin at its top.",
		Message: fmt.Sprintf("the environment has no bin/%s; at its top is: %s", spec.DefaultPython, strings.Join(names, " ")),
	}
}

// Scratch returns an empty private folder, on the disks that YARN has for that, and which it removes.
func (c Container) Scratch() (string, error) {
	dir := filepath.Join(c.home, "daskd-scratch")
	return dir, errors.Join(python.RemoveScratch(dir), os.Mkdir(dir, 0o700))
}

// connect uses a keytab if the container has one, and otherwise any token.
func (c Container) connect(access staging.Access) (*hadoop.Client, *staging.Dir, error) {
	client, err := hadoop.NewClient(access.User, access.Authority)
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(spec.KeytabName); err == nil {
		client.Kerberos.Keytab = filepath.Join(c.home, spec.KeytabName)
	} else if _, delegation, found := c.token(staging.HDFSToken); found {
		client.Token = delegation.URLString()
	}
	return client, &staging.Dir{HDFS: client.HDFS(access.NameNodes), Path: access.Path}, nil
}

func (c Container) token(kind string) (alias string, _ token.Token, found bool) {
	for alias, t := range c.credentials.Tokens {
		if t.Kind == kind {
			return alias, t, true
		}
	}
	return "", token.Token{}, false
}
