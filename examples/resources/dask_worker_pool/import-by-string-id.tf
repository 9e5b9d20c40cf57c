import {
  to = dask_worker_pool.cpu
  id = "local:///home/me/.local/state/dask/clusters/analytics/pools/cpu"
}
