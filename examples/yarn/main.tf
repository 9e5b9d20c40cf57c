terraform {
  required_providers {
    dask = { source = "terraform.local/daskform/dask" }
  }
}

variable "environment" {
  description = "An archive from conda-pack or venv-pack, here or under hdfs:///. Null means that the nodes have Dask."
  type        = string
  default     = null
}

variable "python" {
  description = "An interpreter that has Dask, on the nodes. The default is the archive's."
  type        = string
  default     = "python3"
}

variable "queue" {
  description = "Null means the site's default."
  type        = string
  default     = null
}

# This reads HADOOP_CONF_DIR. Elsewhere, set resource_manager and webhdfs.
provider "dask" {
  yarn = {}
}

resource "dask_cluster" "main" {
  name   = "analytics"
  python = var.python

  yarn = {
    environment = var.environment
    queue       = var.queue
  }
}

resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"
  cores      = 2
  memory     = "8GiB"
}

resource "dask_autoscaler" "cpu" {
  pool_id      = dask_worker_pool.cpu.id
  max_replicas = 20
}

# daskctl run "$(terraform output -raw cluster_id)" -- python job.py
output "cluster_id" {
  value = dask_cluster.main.id
}
