"""Outlives the signals that a batch system sends to each process of a job before it kills it."""

from __future__ import annotations

import os
import signal
import threading

NOTICES = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def _disregard(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that tasks run."""


def outlive() -> None:
    for notice in NOTICES:
        signal.signal(notice, _disregard)
        # Not every C library retries an interrupted call.
        signal.siginterrupt(notice, False)


def restore_in_forks() -> None:
    """Give the default handling to processes that tasks fork, as multiprocessing does."""
    forking = threading.local()

    def hold() -> None:
        # A signal that came just after the fork would otherwise be disregarded.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, NOTICES)

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def restore() -> None:
        for notice in NOTICES:
            if signal.getsignal(notice) is _disregard:
                signal.signal(notice, signal.SIG_DFL)
        release()

    os.register_at_fork(before=hold, after_in_parent=release, after_in_child=restore)
