"""Work for worker_faults_test.go, which stops at a gate in the very moment that a test breaks something."""

import asyncio
import collections
import ctypes
import functools
import itertools
import os
import zlib

import numpy as np
import psutil
from distributed import get_worker, wait
from gates import Gate
from load import ask_worker, on
from tools import until, workers


class Process:
    """A worker's process, noted while it still answers."""

    def __init__(self, c, address):
        self.address = address
        self.pid, name = ask_worker(
            c, address, lambda dask_worker: (os.getpid(), dask_worker.name)
        )
        self.replica = name.rpartition("-")[0]


class Parcel:
    """Stops at its gate as it is packed or as it is unpacked."""

    def __init__(self, gate, stops_at, content):
        self.gate, self.stops_at, self.content = gate, stops_at, content

    def __getstate__(self):
        if self.stops_at == "sender":
            self.gate.hold()
        return self.__dict__

    def __setstate__(self, state):
        self.__dict__.update(state)
        if self.stops_at == "receiver":
            self.gate.hold()


class Transfer:
    """Is under way from its sender to its receiver until the gate opens."""

    def __init__(self, c, stops_at):
        self.gate = gate = Gate()
        self.sender, self.receiver = (Process(c, address) for address in workers(c))
        parcel = c.submit(
            lambda: Parcel(gate, stops_at, np.arange(2_000_000)),
            **on(self.sender.address, allow_other_workers=True),
        )
        wait(parcel)
        self.answer = c.submit(
            lambda parcel: int(parcel.content.sum()),
            parcel,
            **on(self.receiver.address, allow_other_workers=True),
        )
        until(gate.arrivals)


def hold_shards(gate, dask_worker):
    receive = dask_worker.plugins["shuffle"].shuffle_receive

    async def receive_late(**message):
        gate.arrive(dask_worker.address)
        while not gate.is_open():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return await receive(**message)

    dask_worker.handlers["shuffle_receive"] = receive_late


class Shuffle:
    """Has shards under way from its sender to its receiver until the gate opens."""

    def __init__(self, c):
        import dask.dataframe as dd

        self.gate = Gate()
        processes = {address: Process(c, address) for address in workers(c)}
        c.run(hold_shards, self.gate)
        rows = np.arange(10_000)
        frame = dd.from_dict({"group": rows % 100, "row": rows}, npartitions=6)
        shuffled = frame.shuffle("group", shuffle_method="p2p", force=True)
        self.answer = c.submit(
            lambda sums: [len(sums), int(sums.sum())],
            c.compute(shuffled.map_partitions(lambda p: p.groupby("group").row.sum())),
        )
        until(self.gate.arrivals)
        self.receiver = processes.pop(self.gate.arrivals()[0])
        (self.sender,) = processes.values()


def stamped(size):
    """Has few pages to touch, and differs if any part of it moves."""
    array = np.zeros(size, np.uint8)
    stamps = array[::-1_000_003]
    stamps[:] = np.arange(len(stamps)) % 251 + 1
    return array


def fingerprint(array):
    return len(array), zlib.crc32(array)


def fill_memory(fraction, dask_worker):
    wanted = int(fraction * dask_worker.memory_manager.memory_limit)
    dask_worker.ballast = b"x" * (wanted - psutil.Process().memory_info().rss)


def free_memory(dask_worker):
    del dask_worker.ballast


def hold_the_gil(gate, sleeps):
    """Waits for the gate wholly in C, where nothing hands the GIL over."""
    libc = ctypes.PyDLL(None)
    looks = iter(functools.partial(libc.access, bytes(gate.opened), os.F_OK), 0)
    if sleeps:
        looks = zip(looks, map(libc.usleep, itertools.repeat(100_000)), strict=False)
    gate.arrive()
    collections.deque(looks, maxlen=0)
    return get_worker().address


class Unwelcome:
    """Unpickles anywhere but in the given processes."""

    def __init__(self, pids):
        self.pids = list(pids)

    def __setstate__(self, state):
        if os.getpid() in state["pids"]:
            raise ImportError("not installed here")
        self.__dict__.update(state)
