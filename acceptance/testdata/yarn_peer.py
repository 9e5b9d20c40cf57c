"""dask-yarn's side of the benchmark on YARN."""

import socket
import sys

from dask_yarn import YarnCluster
from distributed import Client


def open_dask_yarn(workers):
    """Return a cluster and its Client, once the workers have joined."""
    cluster = YarnCluster(
        environment=f"python://{sys.executable}",
        n_workers=workers,
        worker_vcores=1,
        worker_memory="1GB",
        # A scheduler in a container takes no address, so it looks for its route to a public one.
        # This mode also spares dask-yarn the start of that container.
        deploy_mode="local",
        host=socket.gethostbyname(socket.gethostname()),
        dashboard_address="127.0.0.1:0",
    )
    # Client(cluster) needs a status, which YarnCluster lacks.
    client = Client(cluster.scheduler_address)
    if workers:
        client.wait_for_workers(workers)
    return cluster, client
