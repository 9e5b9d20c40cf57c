resource "dask_autoscaler" "gpu" {
  pool_id      = dask_worker_pool.gpu.id
  min_replicas = 0
  max_replicas = 2
  idle_timeout = "5m"
}
