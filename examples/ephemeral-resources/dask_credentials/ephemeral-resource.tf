ephemeral "dask_credentials" "main" {
  cluster_id = dask_cluster.main.id
}

resource "terraform_data" "job" {
  depends_on = [dask_worker_pool.cpu]

  provisioner "local-exec" {
    command = "python job.py"
    environment = {
      DASK_SCHEDULER_ADDRESS                    = ephemeral.dask_credentials.main.address
      DASK_DISTRIBUTED__COMM__TLS__CA_FILE      = ephemeral.dask_credentials.main.ca_certificate
      DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT = ephemeral.dask_credentials.main.certificate
      DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY  = ephemeral.dask_credentials.main.private_key
    }
  }
}
