terraform import dask_cluster.main local:///home/me/.local/state/dask/clusters/analytics
