"""Plays the client and the worker for the Go tests, over standard input and output."""

import struct
import sys
from functools import partial
from operator import add

import dask
import distributed
from dask._expr import LLGExpr
from dask._task_spec import execute_graph
from distributed import protocol
from distributed.core import clean_exception, error_message
from distributed.protocol.pickle import dumps

sent = []


class Client(distributed.Client):
    """The real one, with no scheduler."""

    def start(self, **_):
        self.status = "running"

    def _send_to_scheduler(self, message):
        if message["op"] == "update-graph":
            sent.append(message)

    def __del__(self):
        pass


class OnLoad:
    """Calls a function in the process that unpickles it."""

    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call

    def __dask_tokenize__(self):
        """Dask would otherwise unpickle it here."""
        return id(self)


client = Client()


def send_graph(tasks, keys, **options):
    client._graph_to_futures(LLGExpr(tasks), keys, span_metadata={}, **options)


def submit(code):
    """Return the messages that some code sends, or that it adds to `sent` itself."""
    sent.clear()
    given = {"client": client, "dask": dask, "add": add, "partial": partial}
    given |= {"OnLoad": OnLoad, "send_graph": send_graph, "sent": sent, "dumps": dumps}
    exec(code, {"__name__": "__main__", **given})
    return sent


def compute(tasks, keys):
    results = execute_graph(tasks)
    return repr(sorted(results[key] for key in keys))


def show(value, expression):
    return str(eval(expression, {"value": value, "raised": clean_exception}))


def read_words(count):
    data = sys.stdin.buffer.read(8 * count)
    return struct.unpack(f"<{count}Q", data) if data else sys.exit()


while True:
    frames = [bytearray(sys.stdin.buffer.read(n)) for n in read_words(read_words(2)[1])]
    try:
        request = protocol.loads(frames)
        reply = globals()[request.pop("op")](**request)
    except Exception as error:
        reply = error_message(error, status="uncaught-error")
    frames = list(map(bytes, protocol.dumps(reply)))
    lengths = [0, len(frames), *map(len, frames)]
    sys.stdout.buffer.writelines([struct.pack(f"<{len(lengths)}Q", *lengths), *frames])
    sys.stdout.flush()
