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
  description = "An interpreter that has Dask, on the compute nodes."
  type        = string
  default     = "python3"
}

variable "prologue" {
  description = "Lines of Bash that make that interpreter work, such as \"module load python\"."
  type        = list(string)
  default     = []
}

variable "gpu_partition" {
  description = "The partition that has GPUs. Null means the site's default."
  type        = string
  default     = null
}

provider "dask" {
  slurm = { ssh = var.login_node == null ? null : { host = var.login_node } }
}

resource "dask_cluster" "main" {
  name   = "analytics"
  python = var.python

  batch = {
    prologue = var.prologue
    # Leave this out where the site lets a scheduler run on a login node.
    head_job = { walltime = "24h", memory = "4GiB" }
  }
}

resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"
  cores      = 8
  memory     = "24GB"
  batch      = { walltime = "2h" }
}

resource "dask_autoscaler" "cpu" {
  pool_id      = dask_worker_pool.cpu.id
  max_replicas = 50
}

# Only tasks that ask for the resource GPU start these jobs.
resource "dask_worker_pool" "gpu" {
  cluster_id = dask_cluster.main.id
  name       = "gpu"
  cores      = 4
  memory     = "32GiB"
  gpus       = 1
  exclusive  = true
  batch      = { queue = var.gpu_partition, walltime = "1h" }
}

resource "dask_autoscaler" "gpu" {
  pool_id      = dask_worker_pool.gpu.id
  max_replicas = 2
}

# daskctl run "$(terraform output -raw cluster_id)" -- python job.py
output "cluster_id" {
  value = dask_cluster.main.id
}
