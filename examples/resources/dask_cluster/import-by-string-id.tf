import {
  to = dask_cluster.main
  id = "local:///home/me/.local/state/dask/clusters/analytics"
}
