//go:build unix

package acceptance

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/provider"
)

// givens are what an example may refer to without declaring it. Each refers only to later ones.
var givens = []struct{ address, header, attributes string }{
	{"dask_autoscaler.gpu", `resource "dask_autoscaler" "gpu"`, "pool_id = dask_worker_pool.gpu.id\nmax_replicas = 1"},
	{"dask_worker_pool.gpu", `resource "dask_worker_pool" "gpu"`, givenPool},
	{"dask_worker_pool.cpu", `resource "dask_worker_pool" "cpu"`, givenPool},
	{"dask_cluster.main", `resource "dask_cluster" "main"`, `name = "given"`},
	{"dask_image.main", `resource "dask_image" "main"`, "base = \"example.org/base:1\"\nrepository = \"example.org/dask\""},
	{"google_service_account.workers", `resource "google_service_account" "workers"`, `account_id = "workers"`},
	{"var.digest", `variable "digest"`, ""},
}

const givenPool = "cluster_id = dask_cluster.main.id\nname = \"given\"\ncores = 1\nmemory = \"1GB\""

// whole makes a configuration of an excerpt.
func whole(excerpt string) string {
	// An excerpt that is only attributes belongs to an image or to a pool.
	if strings.HasPrefix(excerpt, "base ") {
		excerpt = block(`resource "dask_image" "excerpt"`, strings.Replace(excerpt, "sha256:...", "sha256:"+strings.Repeat("0", 64), 1),
			`repository = "example.org/dask"`)
	} else if regexp.MustCompile(`^\w+ +=`).MatchString(excerpt) {
		excerpt = block(`resource "dask_worker_pool" "excerpt"`, excerpt, strings.Split(givenPool, "\n")...)
	}
	for _, given := range givens {
		if strings.Contains(excerpt, given.address) && !strings.Contains(excerpt, given.header) {
			excerpt += block(given.header, given.attributes)
		}
	}
	if !strings.Contains(excerpt, "required_providers") {
		excerpt += block("terraform", block("required_providers", fmt.Sprintf("dask = { source = %q }", provider.Address)))
	}
	return excerpt
}

func hclBlocks(page string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```(?:hcl|terraform)\n(.*?)```").FindAllSubmatch(must(os.ReadFile(page)), -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

// examples returns each one's configuration by where it is.
func examples() map[string]string {
	found, root := map[string]string{}, os.DirFS("..")
	check(fs.WalkDir(root, "examples", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) != ".tf" {
			return err
		}
		text := string(must(fs.ReadFile(root, path)))
		if _, err := fs.Stat(root, filepath.Dir(path)+"/main.tf"); err == nil {
			found[filepath.Dir(path)] += text
		} else {
			found[path] = whole(text)
		}
		return nil
	}))
	for _, page := range append(must(fs.Glob(root, "templates/guides/*.md")), "README.md") {
		// The CLI configuration is no Terraform module. The tests of installing use it.
		blocks := slices.DeleteFunc(hclBlocks("../"+page), func(text string) bool { return strings.HasPrefix(text, "provider_installation") })
		for i, text := range blocks {
			found[fmt.Sprintf("%s/%d", page, i+1)] = whole(text)
		}
	}
	return found
}

func TestEveryExampleIsValid(t *testing.T) {
	l, _ := localLab(t)
	check(buildProvider())
	google := must(filepath.Glob(filepath.Join(cmp.Or(os.Getenv("LAB_GOOGLE_PROVIDER"), t.TempDir()), "plugins/*/hashicorp/google/*", platform)))
	// Overrides need no init, which would hash the providers once for each example.
	overrides := fmt.Sprintf("%q = %q\n", provider.Address, packageDir())
	if len(google) > 0 {
		overrides += fmt.Sprintf("\"hashicorp/google\" = %q\n", google[0])
	}
	config := filepath.Join(t.TempDir(), "terraformrc")
	check(os.WriteFile(config, []byte(block("provider_installation", block("dev_overrides", overrides))), 0o600))
	for name, text := range examples() {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(text, `"google_`) && len(google) == 0 {
				t.Skip("LAB_GOOGLE_PROVIDER names no Google provider")
			}
			terraform := &cli{lab: &lab{t: t, backend: l.backend}, dir: t.TempDir(), env: []string{"TF_CLI_CONFIG_FILE=" + config}}
			check(os.WriteFile(filepath.Join(terraform.dir, "main.tf"), []byte(text), 0o600))
			terraform.exits(0, "validate")
		})
	}
}
