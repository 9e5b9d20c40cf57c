"""dask-jobqueue's side of the benchmark on Slurm, and the work that both sides are given."""

import socket
import time

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

# Dask would otherwise serve these pages on every interface.
DASHBOARD = "127.0.0.1:0"


def open_jobqueue(jobs, adaptive, least, config, **job):
    """Return a Client of a cluster that has its defaults, but for the addresses."""
    dask.config.set(config)
    cluster = SLURMCluster(
        # With no address given, Dask looks for its route to a public one.
        interface="lab0",
        scheduler_options={
            "host": socket.gethostbyname(socket.gethostname()),
            "dashboard_address": DASHBOARD,
        },
        worker_extra_args=["--dashboard-address", DASHBOARD],
        **job,
    )
    if adaptive:
        cluster.adapt(minimum_jobs=least, maximum_jobs=jobs)
    else:
        cluster.scale(jobs=jobs)
    return Client(cluster)


def close_jobqueue(client):
    cluster = client.cluster
    client.close()
    cluster.close()


def long_tasks(client, count):
    return client.map(time.sleep, [3600] * count, pure=False)


def plain_work(client):
    assert sum(client.gather(client.map(abs, [-1] * 500, pure=False))) == 500


def array_work(client):
    import dask.array

    x = dask.array.random.random((4000, 4000), chunks=250)
    assert round(client.compute((x + x.T).mean()).result()) == 1
