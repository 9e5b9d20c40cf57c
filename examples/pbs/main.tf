terraform {
  required_providers {
    dask = { source = "terraform.local/daskform/dask" }
  }
}

variable "login_node" {
  description = "A host that ssh reaches. Null means that Terraform runs on the login node."
  type        = string
  default     = null
}

variable "python" {
  description = "An interpreter that has Dask, on the login and the compute nodes."
  type        = string
  default     = "python3"
}

variable "prologue" {
  description = "Lines of Bash that make that interpreter work, such as \"module load python\"."
  type        = list(string)
  default     = []
}

variable "queue" {
  description = "A queue that gives out whole nodes of 28 cores. Null means the site's default."
  type        = string
  default     = null
}

variable "account" {
  description = "The project to charge, if the site asks for one."
  type        = string
  default     = null
}

provider "dask" {
  pbs = { ssh = var.login_node == null ? null : { host = var.login_node } }
}

resource "dask_cluster" "main" {
  name   = "analytics"
  python = var.python
  batch  = { prologue = var.prologue }
}

# Each job is one node, with 7 workers of 4 threads and 8 GiB.
resource "dask_worker_pool" "nodes" {
  cluster_id = dask_cluster.main.id
  name       = "nodes"
  cores      = 28
  processes  = 7
  memory     = "56GiB"

  batch = {
    queue    = var.queue
    account  = var.account
    walltime = "12h"
  }
}

resource "dask_autoscaler" "nodes" {
  pool_id      = dask_worker_pool.nodes.id
  max_replicas = 10
  # A job that is given up must queue again.
  idle_timeout = "10m"
}

# daskctl run "$(terraform output -raw cluster_id)" -- python job.py
output "cluster_id" {
  value = dask_cluster.main.id
}

output "job_script" {
  value = dask_worker_pool.nodes.job_script
}
