"""Puts one worker in a known state of load."""

import contextlib
import uuid

from distributed import wait
from gates import Gate
from tools import holders, until


def step(action=None, *args):
    """Tiny and long tasks share this name, so the past says nothing of how long one takes."""
    return action and action(*args)


def on(worker, **options):
    return {"workers": [worker], "pure": False, **options}


def burst(c, worker):
    """Gives a worker every reason to expect more tiny tasks."""
    wait(c.map(step, [None] * 100, **on(worker)))


@contextlib.contextmanager
def occupied(c, worker):
    """Holds both threads. The gate frees one, on which what waits then runs in a single order."""
    gates = Gate(), Gate()
    held = [c.submit(step, gate.hold, **on(worker)) for gate in gates]
    try:
        until(lambda: all(gate.arrivals() for gate in gates))
        yield gates[0]
    finally:
        for gate in gates:
            gate.open()
    wait(held)


def delivered(c, worker):
    """Returns once a worker has heard of all that this client has asked, and needs none of its threads."""
    marker = c.scatter(uuid.uuid4().hex, workers=[worker])
    marker.release()
    until(lambda: not holders(c, marker))


def ask_worker(c, worker, function, *args):
    return c.run(function, *args, workers=[worker])[worker]
