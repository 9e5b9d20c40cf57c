"""What cases share."""

import re
import threading
import time


def inc(x):
    return x + 1


def raised(call, message=True):
    """The class of what a call raises, and its message unless that has ids or addresses in it."""
    try:
        value = call()
    except BaseException as error:
        if type(error).__name__ == "Hung":
            raise
        return (type(error).__name__, str(error)) if message else type(error).__name__
    raise AssertionError(f"nothing was raised; it gave {value!r}")


def until(condition):
    while not condition():
        time.sleep(0.01)
    return True


def workers(c):
    return sorted(c.nthreads())


def holders(c, future):
    """As the workers themselves have it."""
    has = c.run(lambda key, dask_worker: key in dask_worker.data, future.key)
    return sorted(address for address in has if has[address])


def pool_name(*_):
    """That of the calling thread, without its number or its worker's name."""
    name = threading.current_thread().name
    return re.search(r"(Dask-)?[A-Za-z]+(?=(-Threads)?['_\d-]*$)", name)[0]
