"""Runs one program at a time on one cluster, for the Go benchmark."""

import gc
import hashlib
import os
import signal
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd

from speed.harness import load_programs

SCALE = float(os.environ.get("LAB_SCALE") or 1)
RUN_SECONDS = 60
# A cluster is quiet once it takes less than this share of a core for this long.
QUIET_SHARE = 0.25
QUIET_SECONDS = 0.03


def programs():
    return [
        {"name": name, "batchingBound": program.batching_bound}
        for name, program in load_programs().items()
    ]


def cpu_seconds(pids):
    """Read each process's CPU clock, as clock_getcpuclockid names it: /proc has only ticks."""
    return np.array([time.clock_gettime(~pid << 3 | 2) for pid in pids])


def await_quiet(pids):
    while True:
        before = cpu_seconds(pids)
        time.sleep(QUIET_SECONDS)
        if sum(cpu_seconds(pids) - before) < QUIET_SHARE * QUIET_SECONDS:
            return


def digest(answer):
    if isinstance(answer, list) and isinstance(answer[0], np.ndarray):
        data = repr([digest(part) for part in answer]).encode()
    elif isinstance(answer, pd.DataFrame | pd.Series):
        data = answer.sort_index().to_csv().encode()
    elif hasattr(answer, "__array__"):
        data = repr(answer.shape).encode() + np.asarray(answer).tobytes()
    else:
        data = repr(answer).encode()
    return hashlib.sha256(data).hexdigest()[:16]


def give_up(*_):
    raise TimeoutError(f"no answer in {RUN_SECONDS} s")


class Runner:
    def __init__(self, client, **replacements):
        self.client = client
        self.programs = load_programs(**replacements)
        signal.signal(signal.SIGALRM, give_up)

    def holds_keys(self):
        return any(self.client.has_what().values())

    def work_done(self):
        """How many tasks the cluster has run, and their seconds, where it can tell."""
        return 0, 0

    def run(self, name, size, seed, pids):
        program, outcome = self.programs[name], {}

        @contextmanager
        def timed():
            await_quiet(pids)
            cpu, began = cpu_seconds(pids), time.perf_counter()
            yield
            outcome["seconds"] = time.perf_counter() - began
            outcome["cpu"] = list(cpu_seconds(pids) - cpu)

        tasks_before, seconds_before = self.work_done()
        signal.alarm(RUN_SECONDS)
        try:
            n = program.small if size == "small" else round(program.large * SCALE)
            outcome["answer"] = digest(program.run(self.client, n, seed, timed))
        except Exception as error:
            outcome["error"] = f"{type(error).__name__}: {error}"
        finally:
            signal.alarm(0)
        while self.holds_keys():
            gc.collect()  # Futures may be in cycles.
            time.sleep(0.01)
        tasks, seconds = self.work_done()
        outcome["tasks"] = tasks - tasks_before
        outcome["taskSeconds"] = seconds - seconds_before
        return outcome


class StockRunner(Runner):
    def work_done(self):
        """The scheduler sums what the task stream would show, at no extra cost."""

        def totals(dask_scheduler):
            prefixes = dask_scheduler.task_prefixes.values()
            return (
                sum(p.state_counts["memory"] for p in prefixes),
                sum(p.all_durations.get("compute", 0) for p in prefixes),
            )

        return self.client.run_on_scheduler(totals)
