"""Lets a case decide when its tasks go on, and when its workers die, with no help from the scheduler."""

import atexit
import functools
import os
import shutil
import signal
import tempfile
import uuid
from pathlib import Path

from tools import until


@functools.cache
def _folder():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


class Gate:
    """Works through files, since all workers are on this machine."""

    def __init__(self):
        self.opened = _folder() / uuid.uuid4().hex
        self._log = self.opened.with_suffix(".log")
        self._log.touch()

    def arrive(self, name="task"):
        """Returns how many have arrived by now."""
        with self._log.open("a") as log:
            print(name, file=log)
        return len(self.arrivals())

    def arrivals(self):
        return self._log.read_text().split()

    def hold(self, value=None):
        self.arrive()
        until(self.is_open)
        return value

    def is_open(self):
        return self.opened.exists()

    def open(self):
        self.opened.touch()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def kill(c, address):
    os.kill(c.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    until(lambda: address not in c.nthreads())
