"""What the benchmark measures of Dask's own tools, and of any cluster through a Client."""

import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
from distributed import Client, LocalCluster, Security

LOOPBACK = "127.0.0.1"

# The least that starts a worker: no command line, no nanny, no TLS, no dashboard.
BARE_WORKER = """
import asyncio, sys
from distributed import Worker
async def main():
    worker = await Worker(sys.argv[1], host=sys.argv[2], nthreads=1, dashboard=False)
    print("registered", flush=True)
    await worker.finished()
asyncio.run(main())
"""


def empty_cluster():
    return LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
    )


@contextmanager
def running(*command):
    with subprocess.Popen(
        [sys.executable, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def connect(address, **tls):
    """Connect the moment a scheduler answers, which Dask's own backoff would miss."""
    url = urlsplit(address)
    while True:
        try:
            socket.create_connection((url.hostname, url.port), timeout=0.1).close()
        except OSError:
            time.sleep(0.02)
        else:
            return Client(address, security=Security(**tls))


def first_result(client):
    # Work comes at no particular point of an autoscaler's polling.
    time.sleep(1 + random.random())
    assert not client.nthreads()
    began = time.perf_counter()
    assert client.submit(abs, -1, pure=False).result() == 1
    return time.perf_counter() - began


def first_result_of_local_cluster():
    with empty_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1)
        return first_result(client)


def start_of_bare_worker():
    with empty_cluster() as cluster:
        time.sleep(1)
        began = time.perf_counter()
        with running("-c", BARE_WORKER, cluster.scheduler_address, LOOPBACK) as worker:
            assert worker.stdout.readline() == b"registered\n"
            return time.perf_counter() - began


def memory_of(pid):
    """Resident memory in MiB, and the part of it that no other process shares."""
    memory = psutil.Process(pid).memory_full_info()
    return [memory.rss / 2**20, memory.uss / 2**20]


def memory_of_nanny():
    with (
        empty_cluster() as cluster,
        running(
            *("-m", "distributed.cli.dask_worker", cluster.scheduler_address),
            *("--host", LOOPBACK, "--nthreads", "1", "--no-dashboard"),
        ) as nanny,
    ):
        cluster.wait_for_workers(1)
        return memory_of(nanny.pid)
