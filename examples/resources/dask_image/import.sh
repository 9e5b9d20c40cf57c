# The id is the base and the ref, joined by a comma. daskctl image prints the ref.
terraform import dask_image.main "ghcr.io/dask/dask:2026.8.0,europe-docker.pkg.dev/my-project/data/dask@sha256:$digest"
