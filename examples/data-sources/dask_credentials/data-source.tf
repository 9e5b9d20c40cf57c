data "dask_credentials" "main" {
  cluster_id = dask_cluster.main.id
}

# (umask 077; mkdir -p ~/.config/dask; terraform output -raw dask_config > ~/.config/dask/analytics.yaml)
output "dask_config" {
  value     = data.dask_credentials.main.config
  sensitive = true
}
