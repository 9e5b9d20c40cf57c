terraform import dask_autoscaler.gpu local:///home/me/.local/state/dask/clusters/analytics/autoscalers/gpu
