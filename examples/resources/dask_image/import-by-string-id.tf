import {
  to = dask_image.main
  id = "ghcr.io/dask/dask:2026.8.0,europe-docker.pkg.dev/my-project/data/dask@sha256:${var.digest}"
}
