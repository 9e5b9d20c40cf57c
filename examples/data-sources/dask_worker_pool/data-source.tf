data "dask_worker_pool" "cpu" {
  id = dask_worker_pool.cpu.id
}

check "pool_is_whole" {
  assert {
    condition     = length(data.dask_worker_pool.cpu.problems) == 0
    error_message = join("\n", data.dask_worker_pool.cpu.problems[*].message)
  }
}
