import {
  to       = dask_cluster.main
  identity = { name = "analytics" }
}
