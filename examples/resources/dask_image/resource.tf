resource "dask_image" "main" {
  base       = "ghcr.io/dask/dask:2026.8.0"
  repository = "europe-docker.pkg.dev/my-project/data/dask"
}

resource "dask_cluster" "main" {
  name  = "analytics"
  image = dask_image.main.ref
}
