data "dask_cluster" "main" {
  id = dask_cluster.main.id

  # Without this, Terraform reads the counts before the pool has its workers.
  depends_on = [dask_worker_pool.cpu]
}

output "threads" {
  value = data.dask_cluster.main.threads
}
