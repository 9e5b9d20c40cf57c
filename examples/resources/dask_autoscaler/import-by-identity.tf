import {
  to       = dask_autoscaler.gpu
  identity = { cluster = "analytics", pool = "gpu" }
}
