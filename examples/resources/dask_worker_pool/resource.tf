# Two replicas, each with 3 workers of 2 threads and 4 GiB.
resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"
  replicas   = 2
  cores      = 6
  memory     = "12GiB"
}

# Only for tasks that ask for resources={"GPU": 1}. An autoscaler sizes it.
resource "dask_worker_pool" "gpu" {
  cluster_id = dask_cluster.main.id
  name       = "gpu"
  cores      = 2
  memory     = "16GiB"
  gpus       = 1
  exclusive  = true
}
