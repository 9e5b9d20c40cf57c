"""Repeats programs on long-lived Clients while a test does harm, and says how each run ended."""

import gc
import random
import reprlib
import sys
import threading
import time
import traceback

import dask.utils
import programs
from distributed import Client

clients = []


class Lane(threading.Thread):
    """Repeats one program until the harm is over and a run has been right, or could have been."""

    def __init__(self, client, program, seed):
        super().__init__(daemon=True)
        self.client, self.program, self.rng = client, program, random.Random(seed)
        self.healed = threading.Event()
        self.runs = []
        self.start()

    def run(self):
        # The first run after the harm may be the one by which a Client learns of it.
        since_healing = 0
        while True:
            since_healing += self.healed.is_set()
            late, outcome = since_healing > 1, self.attempt()
            self.runs.append({"program": self.program, "late": late, **outcome})
            if late or (self.healed.is_set() and not outcome):
                return
            time.sleep(0.5 if outcome else 0.1)

    def attempt(self):
        try:
            got, right = getattr(programs, self.program)(self.connected(), self.rng)
        except BaseException as error:
            trace = traceback.format_exc()
            # A Client keeps the error of a future, whose frames would keep that future.
            traceback.clear_frames(error.__traceback__)
            return {"error": f"{type(error).__name__}: {error}", "trace": trace}
        if got != right:
            return {"wrong": f"{reprlib.repr(got)}, not {reprlib.repr(right)}"}
        return {}

    def connected(self):
        """A Client finds its scheduler again by itself."""
        while self.client.status == "connecting":
            time.sleep(0.05)
        return self.client


def connect(count, seconds):
    clients.extend(Client(set_as_default=False, timeout=seconds) for _ in range(count))


def begin(names, seed):
    return [Lane(clients[i], name, seed + i) for i, name in enumerate(names)]


def finish(lanes, seconds):
    deadline = time.monotonic() + seconds
    for lane in lanes:
        lane.healed.set()
    for lane in lanes:
        lane.join(max(0, deadline - time.monotonic()))
        if frame := sys._current_frames().get(lane.ident):
            stack = "".join(traceback.format_stack(frame))
            raise TimeoutError(f"{lane.program} hangs, after {lane.runs}:\n{stack}")
    runs = [run for lane in lanes for run in lane.runs]
    if any("error" in run for run in runs):
        gc.collect()  # a traceback keeps futures in a cycle
    return runs


def futures():
    return [str(key) for client in clients for key in list(client.futures)]


def empty_caches():
    """Dask's cache of 100,000 keys would take hours to fill, and look like a leak until then."""
    for run in clients[0].run, clients[0].run_on_scheduler:
        run(lambda: dask.utils.key_split.cache_clear())
