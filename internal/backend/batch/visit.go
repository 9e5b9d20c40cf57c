package batch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/backend/filestore"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// architectures has Go's name for each machine that the provider carries a daskd for.
var architectures = map[string]string{"Linux x86_64": "amd64", "Linux aarch64": "arm64"}

// These are words of Bash, in the shell of a visit.
const (
	runtimeDir   = `"$cluster"/` + folder.RuntimeDir
	currentLink  = `"$cluster"/` + jobscript.CurrentRuntime
	currentDaskd = currentLink + "/daskd"
)

// visit is a shell on the login node, for all that must be done where no daskd
// runs yet. Its variables state and cluster are state_dir and the cluster's folder.
type visit struct {
	*shell.Shell
	site      *site
	cluster   string
	delivered backend.Runtime
}

func (l *link) visit(ctx context.Context) (v *visit, err error) {
	ctx, cancel := l.site.promptly(ctx)
	defer cancel()
	s, state := l.site, shellescape.Quote(l.site.stateDir)
	if rest, found := strings.CutPrefix(s.stateDir, "~"); found {
		state = `"${HOME%/}"` + shellescape.Quote(rest)
	}
	script := fmt.Sprintf(`state=%s; cluster="$state"/%s`, state, shellescape.Quote(l.cluster))
	v = &visit{site: s, cluster: l.cluster}
	if s.ssh != nil {
		v.Shell, err = l.openSSH(ctx)
	} else {
		v.Shell, err = shell.Here(ctx, dialect.All[s.system].Syntax().Site)
		// A profile may drop where the user has the system's commands.
		script += `; PATH="$PATH":` + shellescape.Quote(os.Getenv("PATH"))
	}
	if err == nil {
		_, err = v.Run(ctx, script)
	}
	return v, err
}

func (v *visit) path() string { return path.Join(v.site.stateDir, v.cluster) }

// holds runs a test. Its error is for a shell that has ended.
func (v *visit) holds(ctx context.Context, test string) (bool, error) {
	_, err := v.Run(ctx, test)
	if _, failed := errors.AsType[shell.Failure](err); failed {
		return false, nil
	}
	return err == nil, err
}

// list is how absence is told: a test of one path fails alike when that cannot be read.
func (v *visit) list(ctx context.Context, dir string) ([]string, error) {
	output, err := v.Run(ctx, "QUOTING_STYLE=literal command ls -1A "+dir+"/")
	if _, failed := errors.AsType[shell.Failure](err); failed {
		err = folder.Unreadable(v.site.stateDir, err)
	}
	return strings.FieldsFunc(output, func(r rune) bool { return r == '\n' }), err
}

// find returns errAbsent unless the cluster is there. It writes only if a purge has taken the cluster's daskd.
func (v *visit) find(ctx context.Context) error {
	if found, err := v.holds(ctx, "test -x "+currentDaskd); found || err != nil {
		return err
	}
	for _, step := range [][2]string{{`"$state"`, v.cluster}, {`"$cluster"`, folder.Marker}, {`"$cluster"`, filestore.SpecsDir}} {
		if entries, err := v.list(ctx, step[0]); err != nil {
			return err
		} else if !slices.Contains(entries, step[1]) {
			return errAbsent
		}
	}
	if v.site.runtime.Dir == "" {
		return fmt.Errorf("%s has lost its daskd; terraform plan brings it back", v.path())
	}
	return v.deliver(ctx, v.site.runtime)
}

func (v *visit) create(ctx context.Context) error {
	if _, err := v.Run(ctx, `(umask 077 && mkdir -p "$cluster")`); err != nil {
		return fmt.Errorf("making %s: %w", v.path(), err)
	}
	entries, err := v.list(ctx, `"$cluster"`)
	if err != nil {
		return err
	}
	if len(entries) > 0 && !slices.Contains(entries, folder.Marker) {
		return folder.Taken(v.path())
	}
	if found, err := v.holds(ctx, "test -x "+currentDaskd); found || err != nil {
		return err
	}
	if _, err := v.Run(ctx, `chmod 700 "$cluster" && touch "$cluster"/`+folder.Marker); err != nil {
		return fmt.Errorf("making %s: %w", v.path(), err)
	}
	return v.deliver(ctx, v.site.runtime)
}

// deliver puts daskd in a folder named for its hash, so that no file ever
// changes under a job that runs it. A link for each version leads there.
func (v *visit) deliver(ctx context.Context, runtime backend.Runtime) error {
	version := runtimeDir + "/" + shellescape.Quote(runtime.Version)
	if runtime.Dir != "" {
		name, err := v.upload(ctx, runtime)
		if err == nil {
			_, err = v.Run(ctx, "ln -sfn "+name+" "+version)
		}
		if err != nil {
			return fmt.Errorf("delivering daskd to %s: %w", v.path(), err)
		}
	}
	if _, err := v.Run(ctx, fmt.Sprintf(`ls %s/daskd && ln -sfn "$(readlink %[1]s)" %s`, version, currentLink)); err != nil {
		return fmt.Errorf("runtime_version %s is not this provider's, and the cluster has no copy of it: %w", runtime.Version, err)
	}
	v.delivered = runtime
	return nil
}

func (v *visit) upload(ctx context.Context, runtime backend.Runtime) (name string, err error) {
	machine, err := v.Run(ctx, "uname -sm")
	if err != nil {
		return "", err
	}
	if architectures[machine] == "" {
		return "", fmt.Errorf("the login node is %s, and daskd runs on Linux on x86_64 and aarch64; if this machine is not the login node, set ssh", machine)
	}
	binary, err := runtime.Binary("linux", architectures[machine])
	if err != nil {
		return "", err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(binary))
	name = sum[:16]
	dir := runtimeDir + "/" + name
	isWhole := func(file string) string { return fmt.Sprintf(`test "$(sha256sum <%s)" = '%s  -'`, file, sum) }
	if there, err := v.holds(ctx, isWhole(dir+"/daskd")); there || err != nil {
		return name, err
	}
	draft := dir + `/"$HOSTNAME.$$"`
	if _, err := v.Run(ctx, "mkdir -p "+dir); err != nil {
		return "", err
	}
	defer progress.For("the upload of daskd, which has %s, to %s", spec.FormatBytes(int64(len(binary))), v.path()).End()
	if err := v.Upload(ctx, draft, binary); err != nil {
		return "", err
	}
	_, err = v.Run(ctx, fmt.Sprintf(`{ %s || ! echo "it arrived damaged"; } && chmod 700 %s && mv -f %[2]s %s/daskd`, isWhole(draft), draft, dir))
	return name, err
}

func (v *visit) startAgent(ctx context.Context) error {
	return v.Become(ctx, fmt.Sprintf(`%s agent --batch %s:"$cluster"`, currentDaskd, v.site.system))
}
