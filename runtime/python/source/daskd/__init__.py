"""What daskd adds to stock Dask so that it keeps a cluster's promises."""
