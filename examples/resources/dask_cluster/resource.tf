resource "dask_cluster" "main" {
  name   = "analytics"
  python = abspath("${path.module}/.venv/bin/python")
  env    = { TZ = "UTC" }
  config = { "distributed.scheduler.allowed-failures" = 5 }
}
