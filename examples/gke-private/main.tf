terraform {
  required_providers {
    dask   = { source = "terraform.local/daskform/dask" }
    google = { source = "hashicorp/google", version = "~> 7.33" }
  }
}

variable "project" {
  description = "A Google Cloud project with billing."
  type        = string
}

variable "region" {
  description = "Where the network and the registry are."
  type        = string
  default     = "europe-west1"
}

variable "zone" {
  description = "Where the cluster is: a zone of the region."
  type        = string
  default     = "europe-west1-b"
}

variable "name" {
  description = "The name of the network, the registry and the GKE cluster."
  type        = string
  default     = "dask"
}

variable "base_image" {
  description = "An image that has Dask."
  type        = string
  default     = "ghcr.io/dask/dask:2026.8.0"
}

provider "google" {
  project = var.project
  region  = var.region
}

resource "google_project_service" "needed" {
  for_each           = toset(["artifactregistry", "compute", "container", "iam"])
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}
