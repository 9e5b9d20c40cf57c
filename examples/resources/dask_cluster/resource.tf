resource "dask_cluster" "main" {
  name   = "analytics"
  python = "~/venvs/analytics/bin/python"
  env    = { TZ = "UTC" }
  config = { "distributed.scheduler.allowed-failures" = 5 }
}
