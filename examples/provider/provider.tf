terraform {
  required_providers {
    dask = { source = "terraform.local/daskform/dask" }
  }
}

provider "dask" {
  local = { state_dir = "~/.local/state/dask" }
}
