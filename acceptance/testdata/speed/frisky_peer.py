"""A Frisky cluster on loopback with mutual TLS, started as its command line documents."""

import os
import subprocess
import sys
from pathlib import Path

import frisky

from speed.runner import Runner

LOOPBACK = "127.0.0.1"
ANY_PORT = f"tls://{LOOPBACK}:0"
# Dask gives its workers one thread for each of these.
THREAD_POOLS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"

# Keeps each one's pipe open: a process would die of printing to a closed one.
started = []


def start(*arguments):
    """Return the address that the process prints once it is up."""
    process = subprocess.Popen(
        [Path(sys.executable).with_name("frisky"), *arguments],
        env=os.environ | dict.fromkeys(("PYTHONUNBUFFERED", *THREAD_POOLS), "1"),
        stdout=subprocess.PIPE,
        text=True,
    )
    started.append(process)
    return process.stdout.readline().split()[-1]


class FriskyRunner(Runner):
    def __init__(self, directory, processes, threads, memory):
        cert, key = f"{directory}/cert.pem", f"{directory}/key.pem"
        material = frisky.generate_tls_material([LOOPBACK])
        for path, text in zip((cert, key), material, strict=True):
            Path(path).write_text(text)
        tls = "--tls-cert", cert, "--tls-key", key, "--tls-ca-file", cert
        address = start("scheduler", "--address", ANY_PORT, "--no-dashboard", *tls)
        for _ in range(processes):
            start(
                *("worker", address, "--listen-address", ANY_PORT, *tls),
                *("--nthreads", str(threads), "--memory-limit", memory),
            )
        client = frisky.Client(address, tls_ca_file=cert, tls_cert=cert, tls_key=key)
        super().__init__(client, as_completed=frisky.as_completed, wait=frisky.wait)

    def holds_keys(self):
        return bool(self.client.get_scheduler_state()["tasks"])
