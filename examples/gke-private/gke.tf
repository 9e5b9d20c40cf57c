resource "google_artifact_registry_repository" "images" {
  repository_id = var.name
  location      = var.region
  format        = "DOCKER"
  depends_on    = [google_project_service.needed]
}

resource "google_service_account" "nodes" {
  account_id = "${var.name}-nodes"
  depends_on = [google_project_service.needed]
}

resource "google_project_iam_member" "nodes" {
  project = var.project
  role    = "roles/container.defaultNodeServiceAccount"
  member  = google_service_account.nodes.member
}

resource "google_artifact_registry_repository_iam_member" "nodes" {
  repository = google_artifact_registry_repository.images.name
  location   = var.region
  role       = "roles/artifactregistry.reader"
  member     = google_service_account.nodes.member
}

resource "google_container_cluster" "main" {
  name                = var.name
  location            = var.zone
  network             = google_compute_network.main.id
  subnetwork          = google_compute_subnetwork.nodes.id
  deletion_protection = false

  ip_allocation_policy {
    cluster_secondary_range_name  = "pods"
    services_secondary_range_name = "services"
  }

  private_cluster_config {
    enable_private_nodes    = true
    enable_private_endpoint = true
  }

  # The private endpoint needs this block. Empty, it admits no outside network.
  master_authorized_networks_config {}

  # IAM guards the DNS endpoint, so a laptop needs no VPN.
  control_plane_endpoints_config {
    dns_endpoint_config {
      allow_external_traffic = true
    }
  }

  workload_identity_config {
    workload_pool = "${var.project}.svc.id.goog"
  }

  # This node runs Kubernetes' own pods and the Dask head. Workers get a node pool of their own.
  initial_node_count = 1

  node_config {
    machine_type    = "e2-standard-4"
    service_account = google_service_account.nodes.email
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]

    workload_metadata_config {
      mode = "GKE_METADATA"
    }
  }

  depends_on = [
    google_artifact_registry_repository_iam_member.nodes,
    google_compute_router_nat.main,
    google_project_iam_member.nodes,
  ]
}

# Tasks act as this account. Grant it the roles that they need.
resource "google_service_account" "workers" {
  account_id = "${var.name}-workers"
  depends_on = [google_project_service.needed]
}

resource "google_service_account_iam_member" "workers" {
  service_account_id = google_service_account.workers.name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${local.workload_pool}[${local.namespace}/dask-${local.dask_cluster}-worker]"
}
