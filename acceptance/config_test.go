//go:build unix

package acceptance

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// block writes the given attributes, and each default that they do not set.
func block(header, attributes string, defaults ...string) string {
	for _, line := range defaults {
		name, _, _ := strings.Cut(line, " ")
		if !regexp.MustCompile(`(?m)^\s*` + name + `\s*=`).MatchString(attributes) {
			attributes += "\n" + line
		}
	}
	return fmt.Sprintf("%s {\n%s\n}\n", header, attributes)
}

// defaults are a backend's own for a cluster's image, batch and kubernetes, which is head, and for a pool's kubernetes, which is pod.
func defaults(set map[string]string) string {
	var locals []string
	for _, name := range []string{"image", "batch", "head", "pod"} {
		locals = append(locals, name+" = "+cmp.Or(set[name], "null"))
	}
	return block("locals", strings.Join(locals, "\n"))
}

func cluster(attributes string) string {
	return block(`resource "dask_cluster" "main"`, attributes,
		fmt.Sprintf("name = %q", clusterName), fmt.Sprintf("python = %q", python), fmt.Sprintf("engine = %q", engineName),
		"image = local.image", "kubernetes = local.head", "batch = local.batch")
}

func pool(name, attributes string) string {
	return block(fmt.Sprintf(`resource "dask_worker_pool" %q`, name), attributes,
		"cluster_id = dask_cluster.main.id", fmt.Sprintf("name = %q", name), "cores = 1", `memory = "1GB"`, "kubernetes = local.pod")
}

func autoscaler(pool string, least, most int, attributes string) string {
	return block(fmt.Sprintf(`resource "dask_autoscaler" %q`, pool), attributes,
		fmt.Sprintf("pool_id = dask_worker_pool.%s.id", pool), `idle_timeout = "2s"`,
		fmt.Sprintf("min_replicas = %d", least), fmt.Sprintf("max_replicas = %d", most))
}

// allDataSources reads everything there is to read, once the pool is applied.
func allDataSources(pool string) string {
	ephemeral := `ephemeral "dask_credentials" "main" { cluster_id = dask_cluster.main.id }`
	// OpenTofu lists its opening among a plan's changes, so the testing framework would find no plan empty.
	if filepath.Base(os.Getenv("TF_ACC_TERRAFORM_PATH")) == "tofu" {
		ephemeral = ""
	}
	return fmt.Sprintf(`
data "dask_cluster" "main" {
  id         = dask_cluster.main.id
  depends_on = [dask_worker_pool.%[1]s]
}
data "dask_cluster" "by_name" {
  name             = dask_cluster.main.name
  wait_for_workers = 1
  depends_on       = [dask_worker_pool.%[1]s]
}
data "dask_worker_pool" %[1]q { id = dask_worker_pool.%[1]s.id }
data "dask_workers" "all" {
  cluster_id = dask_cluster.main.id
  depends_on = [dask_worker_pool.%[1]s]
}
data "dask_credentials" "main" { cluster_id = dask_cluster.main.id }
%[2]s
`, pool, ephemeral)
}

// preload is a pool's config that runs Python in each worker before it registers.
func preload(code string) string {
	return fmt.Sprintf(`config = { "distributed.worker.preload" = jsonencode([%q]) }`, "import os, sys, time\n"+code)
}
