"""Tasks well over a millisecond, and large data, where a scheduler can only do harm."""

import time
from math import isqrt

import dask.array as da
import numpy as np

from speed.harness import program

PIECES = 4


def call_service(request):
    time.sleep(0.005 * (1 + request % 5))
    return request


def count_residues(modulus):
    return sum(i * i % modulus < 10 for i in range(200_000))


def noise(seed, mebibytes):
    return np.random.default_rng(seed).random(mebibytes * 2**20 // 8)


@program(small=16, large=80)
def sleep(client, n, seed, timed):
    with timed():
        futures = client.map(call_service, range(seed, seed + n))
        return client.gather(futures)


@program(small=16, large=80)
def gil(client, n, seed, timed):
    with timed():
        futures = client.map(count_residues, range(seed, seed + n))
        return client.gather(futures)


@program(small=9, large=36)
def transpose(client, n, seed, timed):
    """Chunks of 8 MiB, many of which must cross to the other worker."""
    side = isqrt(n) * 1024
    x = da.random.default_rng(seed).random((side, side), chunks=1024)
    total = (x + x.T).std()
    with timed():
        return total.compute()


@program(small=32, large=128)
def gather(client, mebibytes, seed, timed):
    with timed():
        futures = client.map(
            noise, range(seed, seed + PIECES), mebibytes=mebibytes // PIECES
        )
        return client.gather(futures)


@program(small=32, large=128)
def scatter(client, mebibytes, seed, timed):
    pieces = [noise(seed + i, mebibytes // PIECES) for i in range(PIECES)]
    with timed():
        futures = client.map(np.std, client.scatter(pieces))
        return client.gather(futures)
