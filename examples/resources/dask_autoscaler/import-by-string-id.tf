import {
  to = dask_autoscaler.gpu
  id = "local:///home/me/.local/state/dask/clusters/analytics/autoscalers/gpu"
}
