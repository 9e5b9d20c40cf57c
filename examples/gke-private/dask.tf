locals {
  namespace     = "default"
  dask_cluster  = "analytics"
  workload_pool = google_container_cluster.main.workload_identity_config[0].workload_pool
}

provider "dask" {
  gke = {
    project  = var.project
    location = var.zone
    # Unlike name, id is unknown until the cluster exists, so the first plan does not look for it.
    cluster   = basename(google_container_cluster.main.id)
    namespace = local.namespace
  }
}

resource "dask_image" "main" {
  base       = var.base_image
  repository = "${google_artifact_registry_repository.images.registry_uri}/dask"
}

resource "dask_cluster" "main" {
  name  = local.dask_cluster
  image = dask_image.main.ref

  kubernetes = {
    service_account_annotations = { "iam.gke.io/gcp-service-account" = google_service_account.workers.email }
  }

  depends_on = [google_service_account_iam_member.workers]
}

resource "dask_worker_pool" "cpu" {
  cluster_id = dask_cluster.main.id
  name       = "cpu"

  # One replica fills a node, less what GKE keeps for itself.
  cores  = 7
  memory = "24GiB"

  gke = {
    machine_type         = "e2-standard-8"
    spot                 = true
    max_nodes            = 11 # one more than max_replicas, for a roll
    node_service_account = google_service_account.nodes.email
  }
}

resource "dask_autoscaler" "cpu" {
  pool_id      = dask_worker_pool.cpu.id
  min_replicas = 0
  max_replicas = 10
}

output "cluster_id" {
  value = dask_cluster.main.id
}

output "workers_service_account" {
  value = google_service_account.workers.email
}
