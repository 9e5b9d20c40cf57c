//go:build unix

// Package acceptance tests the product as its users meet it: through a real
// Terraform, a real daskd and an unmodified distributed.Client. The backend
// and the engine are parameters, set by LAB_BACKEND and LAB_ENGINE.
package acceptance

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke/gketest"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/provider"
)

var (
	backendName = cmp.Or(os.Getenv("LAB_BACKEND"), "local")
	engineName  = cmp.Or(os.Getenv("LAB_ENGINE"), spec.EngineGo)
	// python has Dask. olderDask is a folder with another release of it.
	python    = os.Getenv("LAB_PYTHON")
	olderDask = os.Getenv("LAB_OLDER_DASK")

	// built holds a filesystem mirror with the provider's package, and daskctl.
	built string
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

func mirrorDir() string { return filepath.Join(built, "mirror") }
func packageDir() string {
	return filepath.Join(mirrorDir(), provider.Address, version.Version, platform)
}
func daskctlPath() string { return filepath.Join(built, "daskctl") }

func TestMain(m *testing.M) {
	if os.Getenv("TF_ACC") == "" {
		fmt.Println("skipping the acceptance tests: make test sets up what they need, and runs them")
		return
	}
	var err error
	if built, err = os.MkdirTemp("", "dask-acceptance-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(built)
	if err := build(); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func build() error {
	// A batch lab's own user runs these too.
	if err := os.Chmod(built, 0o755); err != nil {
		return err
	}
	cliConfig := filepath.Join(built, "terraformrc")
	mirror := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirrorDir())
	if err := os.WriteFile(cliConfig, []byte(mirror), 0o644); err != nil {
		return err
	}
	for name, value := range map[string]string{
		"TF_CLI_CONFIG_FILE": cliConfig, "CHECKPOINT_DISABLE": "1",
		shell.ConfigVariable: os.Getenv("LAB_SSH_CONFIG"),
		// A test checks that this does not reach the workers.
		"LAB_SECRET": "hunter2",
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	// It takes the place of any authority that another lab has set.
	if backendName == "kubernetes" {
		if err := gketest.TrustDNSEndpoint(); err != nil {
			return err
		}
	}
	// Under the race detector daskd has it too, and each test looks for its reports in the logs.
	info, _ := debug.ReadBuildInfo()
	// In pods it has none: its memory would count against the limits under test.
	race := (backendName == "local" || os.Getenv("LAB_RACE") != "") && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if err := goBuild(filepath.Join(packageDir(), "daskd_"+platform), "../cmd/daskd", race); err != nil {
		return err
	}
	return goBuild(daskctlPath(), "../cmd/daskctl", false)
}

// buildProvider is for the few tests that cannot serve the provider from their own process.
var buildProvider = sync.OnceValue(func() error {
	return goBuild(filepath.Join(packageDir(), "terraform-provider-dask_v"+version.Version), "..", false)
})

func goBuild(output, source string, race bool) error {
	// Without the detector these are the Makefile's flags, so the two share Go's cache.
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", output, source)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if race {
		cmd = exec.Command("go", "build", "-race", "-o", output, source)
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", source, err, text)
	}
	return nil
}
