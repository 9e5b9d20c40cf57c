data "dask_workers" "cpu" {
  cluster_id = dask_cluster.main.id
  pool       = dask_worker_pool.cpu.name
}

output "memory_used" {
  value = { for worker in data.dask_workers.cpu.workers : worker.name => worker.memory_used_bytes }
}
