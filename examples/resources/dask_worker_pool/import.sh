terraform import dask_worker_pool.cpu local:///home/me/.local/state/dask/clusters/analytics/pools/cpu
