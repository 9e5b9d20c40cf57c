"""Copies a process that has imported Dask, so that workers share its memory. Linux only."""

from __future__ import annotations

import functools
import gc
import os
import ssl
import sys
import uuid
from pathlib import Path

import distributed
import distributed.versions

from daskd.link import LINK_DESCRIPTOR, Link


def fork(link: Link, known_pid: int) -> None:
    """Return in this process and in its copy, where `link` is the copy's own."""
    warm_up()
    if reason := obstacle(known_pid):
        link.send("unforkable", reason=reason)
        return
    link.send("forking")
    new_link, new_output = link.receive_descriptors(2)
    try:
        pid = fork_orphan()
        if pid == 0:
            os.dup2(new_link, LINK_DESCRIPTOR, inheritable=False)
            os.dup2(new_output, 1)
            os.dup2(new_output, 2)
            become_distinct()
        else:
            link.send("forked", pid=pid)
    except ChildProcessError as error:
        link.send("unforkable", reason=str(error))
    finally:
        os.close(new_link)
        os.close(new_output)


@functools.cache
def warm_up() -> None:
    """Do once what each worker would do as it starts, on its own pages and from the disk."""
    # dask.array would save more, but with xarray it imports pyarrow, which starts a thread.
    import tornado.platform.asyncio  # noqa: F401

    distributed.versions.get_versions()
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    gc.freeze()


def obstacle(known_pid: int) -> str | None:
    """Say why a copy of this process would not be sound."""
    if os.getpid() != known_pid:
        # The copy could end up with the wrapper, or have an id that daskd cannot use.
        return "python is a wrapper that does not exec the interpreter"
    if len(os.listdir("/proc/self/task")) > 1:
        return "an import has started threads"
    if b"/libcuda.so" in Path("/proc/self/maps").read_bytes():
        return "an import has loaded the CUDA driver"
    return None


def fork_orphan() -> int:
    """Like `os.fork`, but the copy leads a group, and daskd adopts it as its parent ends."""
    reader, writer = os.pipe()
    with open(reader, "rb") as answers, open(writer, "wb", buffering=0) as answer:
        try:
            middle = os.fork()
        except OSError as error:
            raise ChildProcessError(f"fork: {error.strerror}") from error
        if middle == 0:
            try:
                pid = os.fork()
                if pid == 0:
                    return 0
                os.setpgid(pid, pid)
                answer.write(b"%d" % pid)
            except OSError as error:
                answer.write(f"fork: {error.strerror}".encode())
            os._exit(0)
        answer.close()
        os.waitpid(middle, 0)
        text = answers.read().decode()
    if not text.isdigit():
        raise ChildProcessError(text or "the forking process was killed")
    return int(text)


def become_distinct() -> None:
    """Renew what imports draw once for a process. Python itself reseeds `random`."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    # With a counter, it tells apart the futures of clients that tasks make.
    distributed.Future._uid = uuid.uuid4().hex
