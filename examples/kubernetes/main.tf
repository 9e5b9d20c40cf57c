terraform {
  required_providers {
    dask = { source = "terraform.local/daskform/dask" }
  }
}

variable "repository" {
  description = "A repository that you can push to and the nodes can pull from, such as registry.example/data/dask."
  type        = string
}

variable "base_image" {
  description = "An image with the same Dask, and the same minor version of Python, as your clients."
  type        = string
  default     = "ghcr.io/dask/dask:2026.8.0"
}

variable "namespace" {
  description = "An existing namespace. Null means that of kubectl's current context."
  type        = string
  default     = null
}

provider "dask" {
  kubernetes = { namespace = var.namespace }
}

resource "dask_image" "main" {
  base       = var.base_image
  repository = var.repository
}

resource "dask_cluster" "main" {
  name  = "analytics"
  image = dask_image.main.ref
}

resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"
  cores      = 1
  memory     = "2GiB"
}

resource "dask_autoscaler" "cpu" {
  pool_id      = dask_worker_pool.cpu.id
  min_replicas = 1
  max_replicas = 10
}

data "dask_cluster" "main" {
  id         = dask_cluster.main.id
  depends_on = [dask_autoscaler.cpu]
}

# daskctl run "$(terraform output -raw cluster_id)" -- python job.py
output "cluster_id" {
  value = dask_cluster.main.id
}

output "workers" {
  value = data.dask_cluster.main.workers
}
