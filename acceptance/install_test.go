//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/provider"
)

// installation is what make install and make dist left of a clone, which is gone.
type installation struct{ home, release string }

// installed is shared, since linking the programs is most of what these tests cost.
var installed = sync.OnceValue(func() installation {
	root := filepath.Join(built, "installed")
	made := installation{home: filepath.Join(root, "home"), release: filepath.Join(root, "release dir")}
	origin, clone := filepath.Join(root, "origin"), filepath.Join(root, "clone")
	check(os.MkdirAll(made.home, 0o755))
	env := []string{"HOME=" + made.home, "PATH=" + os.Getenv("PATH"), "GOPROXY=off"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		env = append(env, name+"="+strings.TrimSpace(succeed(nil, "..", "go", "env", name)))
	}
	// The origin is made of the working tree, so that the test sees changes that are not committed.
	succeed(env, root, "git", "init", "--bare", origin)
	git := []string{"git", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=lab", "-c", "user.email=lab@example.org"}
	succeed(env, "..", append(git, "add", "--all")...)
	succeed(env, "..", append(git, "commit", "--message", "The working tree")...)
	succeed(env, root, "git", "clone", "file://"+origin, clone)
	succeed(env, clone, "make", "install", "dist", "PLATFORMS="+platform, "RELEASE_DIR="+made.release)
	check(os.RemoveAll(clone))
	return made
})

// succeed runs a command in a folder and returns its output. A nil env is the test's own.
func succeed(env []string, dir string, command ...string) string {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, env
	output, err := cmd.CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, output))
	}
	return string(output)
}

// newUser returns Terraform in an empty folder, with no settings but those in a home folder.
func (l *lab) newUser(home string) *cli {
	return &cli{lab: l, dir: l.t.TempDir(), env: []string{
		"HOME=" + home, "TF_CLI_CONFIG_FILE=", "TF_PLUGIN_CACHE_DIR=", "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "XDG_STATE_HOME=",
	}}
}

// homeWithMirror returns a new home folder with the CLI configuration that the guide gives.
func homeWithMirror(t testing.TB, mirror string) string {
	home := must(filepath.EvalSymlinks(t.TempDir()))
	config := strings.ReplaceAll(hclBlocks("../templates/guides/install.md")[0], "/srv/dask-mirror", mirror)
	check(os.WriteFile(filepath.Join(home, ".terraformrc"), []byte(config), 0o600))
	return home
}

// beside runs another command as the same user in the same folder.
func (c *cli) beside(command ...string) string {
	return succeed(append(os.Environ(), c.env...), c.dir, command...)
}

func (c *cli) runLocalExample(daskctl, stateDir string) {
	check(os.CopyFS(c.dir, os.DirFS("../examples/local")))
	c.env = append(c.env, "TF_VAR_python="+python, "TF_VAR_state_dir="+stateDir)
	c.exits(0, "init")
	c.apply()
	defer c.destroy()
	matches(c.lab.t, "the result", c.beside(daskctl, "run", c.exits(0, "output -raw cluster_id"), "--", python, "-c",
		"import distributed; print(distributed.Client().submit(sum, range(1000)).result())"), "499500")
}

func TestInstalledFromACloneTheExampleRuns(t *testing.T) {
	l, b := localLab(t)
	home := installed().home
	l.newUser(home).runLocalExample(filepath.Join(home, ".local", "bin", "daskctl"), b.stateDir)
}

func TestInstalledFromAnArchiveTheExampleRuns(t *testing.T) {
	l, b := localLab(t)
	release := installed().release
	user := l.newUser(homeWithMirror(t, release))
	user.beside(python, "-m", "zipfile", "--extract", filepath.Join(release, "tools", "daskctl_"+version.Version+"_"+platform+".zip"), ".")
	daskctl := filepath.Join(user.dir, "daskctl")
	check(os.Chmod(daskctl, 0o755)) // Python's zipfile drops modes
	user.runLocalExample(daskctl, b.stateDir)

	// Terraform hashed the package itself, and a network mirror must promise the same.
	hash := loosely(`h1:[^"]+`).Find(must(os.ReadFile(filepath.Join(user.dir, ".terraform.lock.hcl"))))
	listed := must(os.ReadFile(filepath.Join(release, provider.Address, version.Version+".json")))
	equal(t, "the hash in the network mirror's list", string(loosely(`h1:[^"]+`).Find(listed)), string(hash))

	user.beside(daskctl, "image", "--bare", "--output", "daskd.tar",
		"--runtime-dir", filepath.Join(".terraform", "providers", provider.Address, version.Version, platform))
	user.beside("cmp", "daskd.tar", filepath.Join(release, "tools", "daskd_"+version.Version+".tar"))
}
