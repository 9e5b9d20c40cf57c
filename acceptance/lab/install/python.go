//go:build linux

package install

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Where the folder that Python returns must be mounted, and what it then holds.
const (
	PythonMount = "/opt/lab"
	// DaskPython has the Dask of requirements.txt.
	DaskPython = PythonMount + "/python/bin/python3"
	// BarePython cannot import Dask.
	BarePython = PythonMount + "/bare-python/bin/python3"
	// OlderDask is a folder with an earlier release, to put on PYTHONPATH.
	OlderDask = PythonMount + "/older-dask"
)

// pythonLayout must change whenever the steps below give another result.
const pythonLayout = "1"

var (
	interpreterPackages = []string{"python=3.12", "pip"}
	olderDaskPackages   = []string{"dask==2026.7.1", "distributed==2026.7.1"}
	pip                 = []string{"-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"}
	unusedFolders       = []string{"pandas/tests", "pyarrow/tests", "pyarrow/include"}
)

// Python returns a folder of interpreters that need only the libraries that wheels expect, and that any user can run.
func (c *Cache) Python(ctx context.Context) (string, error) {
	daskPackages, err := c.daskRequirements()
	if err != nil {
		return "", err
	}
	inputs := slices.Concat([]string{pythonLayout}, interpreterPackages, daskPackages, olderDaskPackages)
	return c.Folder("python", inputs, func(dir string) error {
		staged := func(path string) string { return dir + strings.TrimPrefix(path, PythonMount) }
		python, prefix := staged(DaskPython), filepath.Dir(filepath.Dir(DaskPython))
		if err := c.condaInstall(ctx, staged(prefix), prefix, interpreterPackages...); err != nil {
			return err
		}
		if err := run(ctx, python, slices.Concat(pip, daskPackages)...); err != nil {
			return err
		}
		olderArgs := slices.Concat(pip, []string{"--no-deps", "--target", staged(OlderDask)}, olderDaskPackages)
		if err := run(ctx, python, olderArgs...); err != nil {
			return err
		}
		if err := errors.Join(prune(staged(prefix)), relocateScripts(filepath.Dir(python)), makeBarePython(staged(BarePython))); err != nil {
			return err
		}
		// Bytecode that is checked against file times would be stale in an image, which has none.
		return run(ctx, python, "-I", "-m", "compileall", "-q", "-f", "-j0", "--invalidation-mode=unchecked-hash",
			"-x", "/tests?/", "-e", PythonMount, "-s", dir, "-p", PythonMount, dir)
	})
}

// PythonPackage returns a folder for PYTHONPATH with one release in it, and none of what that needs.
// python is a folder that Python returned.
func (c *Cache) PythonPackage(ctx context.Context, python, name, version string) (string, error) {
	return c.Folder(name, []string{version}, func(dir string) error {
		interpreter := python + strings.TrimPrefix(DaskPython, PythonMount)
		return run(ctx, interpreter, slices.Concat(pip, []string{"--compile", "--no-deps", "--target", dir, name + "==" + version})...)
	})
}

func (c *Cache) daskRequirements() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(c.checkout, "requirements.txt"))
	var packages []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "py-rattler") {
			packages = append(packages, line)
		}
	}
	return packages, err
}

func prune(prefix string) error {
	for _, folder := range unusedFolders {
		paths, _ := filepath.Glob(filepath.Join(prefix, "lib/python3.*/site-packages", folder))
		for _, path := range paths {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// relocateScripts points the commands that pip wrote, such as dask, at the mounted interpreter.
func relocateScripts(bin string) error {
	scripts, _ := filepath.Glob(filepath.Join(bin, "dask*"))
	for _, script := range scripts {
		text, err := os.ReadFile(script)
		if err != nil {
			return err
		}
		_, body, _ := bytes.Cut(text, []byte("\n"))
		if err := os.WriteFile(script, append([]byte("#!"+DaskPython+"\n"), body...), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// makeBarePython makes an empty virtual environment on DaskPython.
func makeBarePython(python string) error {
	bin := filepath.Dir(python)
	settings := "home = " + filepath.Dir(DaskPython) + "\ninclude-system-site-packages = false\n"
	return errors.Join(
		os.MkdirAll(bin, 0o755),
		os.Symlink(DaskPython, python),
		os.WriteFile(filepath.Join(filepath.Dir(bin), "pyvenv.cfg"), []byte(settings), 0o644),
	)
}
