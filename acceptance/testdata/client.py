"""A bare Client that a Go test drives: a line of JSON with code in, a line with its value out."""

import ast
import json
import os
import signal  # noqa: F401
import subprocess  # noqa: F401
import sys
import time
import traceback
import warnings

import dask
import distributed
from distributed import Client, Event, get_worker, wait  # noqa: F401

# Through a tunnel, a Client cannot reach the workers themselves.
has_route = dask.config.get("daskctl.tunnel", None) is None

warned = []
warnings.simplefilter("always")
warnings.showwarning = lambda message, *_, **__: warned.append(str(message))


def held(i, gate="go"):
    """Run until the test opens the gate, and count each run."""
    runs = distributed.Queue(f"runs-{gate}")
    runs.put(i)
    Event(gate).wait()
    return i


def runs(gate="go"):
    return distributed.Queue(f"runs-{gate}").qsize()


def until(condition):
    while not condition():
        time.sleep(0.02)
    return True


def error_of(function):
    try:
        function()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def evaluate(code):
    body = ast.parse(code).body
    last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(ast.Module(body, []), "<test>", "exec"), globals())
    expression = ast.fix_missing_locations(ast.Expression(last))
    return eval(compile(expression, "<test>", "eval"), globals())


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    c = Client() if dask.config.get("scheduler-address", None) else None
    for line in sys.stdin:
        try:
            answer = {"value": evaluate(json.loads(line))}
        except BaseException:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer, default=repr), file=answers, flush=True)
    os._exit(0)
