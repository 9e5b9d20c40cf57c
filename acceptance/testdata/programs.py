"""Programs whose answers are known without Dask. Each returns what it got, and what is right."""

import operator
import time
import uuid

import dask.array as da
import numpy as np
from distributed import futures_of


def slowly(value, seconds=0.02):
    """Makes work last without taking a core."""
    time.sleep(seconds)
    return value


def unique(array):
    """Has keys of its own, so that no run finds the results of another."""
    return array.map_blocks(slowly, name=f"slowly-{uuid.uuid4().hex}", meta=array._meta)


def tree(client, rng):
    start, count = rng.randrange(10**9), rng.randrange(30, 60)
    level = client.map(slowly, range(start, start + count), pure=False)
    while len(level) > 1:
        odd = level[len(level) // 2 * 2 :]
        level = client.map(operator.add, level[:-1:2], level[1::2]) + odd
    return level[0].result(), count * start + count * (count - 1) // 2


def swarm(client, rng):
    """Has tasks so quick that a worker takes many at once."""
    numbers = [rng.randrange(10**9) for _ in range(300)]
    late = client.map(slowly, [1] * 10, seconds=0.1, pure=False)
    products = client.map(operator.mul, numbers, late * 30, pure=False)
    return client.gather(products), numbers


def spill(client, rng):
    start, count = rng.randrange(10**9), 4_000_000
    numbers = da.arange(start, start + count, chunks=count // 24, dtype="int64")
    kept = client.persist(unique(numbers))
    for chunk in futures_of(kept):
        chunk.exception()  # wait() knows only the default Client
    # Each chunk meets one from the other end, which another worker may hold.
    total = client.compute((kept + 2 * kept[::-1]).sum())
    return int(total.result()), 3 * (count * start + count * (count - 1) // 2)


def rechunk(client, rng):
    square = np.random.default_rng(rng.randrange(10**9)).integers(10**6, size=(96, 96))
    rows = unique(da.from_array(square, chunks=(4, -1)))
    # Without the limit, Dask would first merge all rows for a single transfer.
    columns = rows.rechunk((-1, 8), method="p2p", block_size_limit=8192)
    columns = columns.map_blocks(slowly, meta=rows._meta)
    return client.compute(columns).result().tolist(), square.tolist()


def scatter(client, rng):
    parts = [rng.randbytes(20_000) for _ in range(6)]
    scattered = client.scatter(parts, hash=False)
    pairs = [(rng.randrange(6), rng.randrange(6)) for _ in range(12)]
    joined = [
        client.submit(join, scattered[a], scattered[b], pure=False) for a, b in pairs
    ]
    return client.gather(joined), [parts[a] + parts[b] for a, b in pairs]


def join(first, second):
    return slowly(first + second, 0.08)
