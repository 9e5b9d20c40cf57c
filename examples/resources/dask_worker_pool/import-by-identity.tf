import {
  to       = dask_worker_pool.cpu
  identity = { cluster = "analytics", name = "cpu" }
}
