terraform {
  required_providers {
    dask = { source = "terraform.local/daskform/dask" }
  }
}

variable "python" {
  description = "An interpreter that has Dask."
  type        = string
  default     = "python3"
}

variable "state_dir" {
  description = "Where the cluster keeps its files. Null means ~/.local/state/dask."
  type        = string
  default     = null
}

provider "dask" {
  local = { state_dir = var.state_dir }
}

resource "dask_cluster" "main" {
  name   = "demo"
  python = var.python
}

resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"
  cores      = 1
  memory     = "1GiB"
}

resource "dask_autoscaler" "cpu" {
  pool_id      = dask_worker_pool.cpu.id
  min_replicas = 1
  max_replicas = 3
}

data "dask_cluster" "main" {
  id         = dask_cluster.main.id
  depends_on = [dask_autoscaler.cpu]
}

output "cluster_id" {
  value = dask_cluster.main.id
}

output "workers" {
  value = data.dask_cluster.main.workers
}

output "threads" {
  value = data.dask_cluster.main.threads
}

output "memory_bytes" {
  value = data.dask_cluster.main.memory_bytes
}
