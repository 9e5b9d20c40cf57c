"""Runs each `case_*(c)` of the modules beside it, and prints what it gave or raised as a line of JSON."""

import importlib
import json
import re
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

from distributed import Client

CASE_SECONDS = 60


class Hung(BaseException):
    pass


def hang_up(*_):
    raise Hung


def cases(pattern):
    for path in sorted(Path(__file__).parent.glob("*_cases.py")):
        module = importlib.import_module(path.stem)
        for name, case in list(vars(module).items()):
            title = f"{path.stem.removesuffix('_cases')}.{name.removeprefix('case_')}"
            if name.startswith("case_") and re.search(pattern, title):
                yield title, case


def outcome(case, client):
    """A case that expects an exception catches it, so one that escapes fails it on any engine."""
    signal.alarm(CASE_SECONDS)
    try:
        return {"value": repr(case(client))}
    except BaseException:
        return {"error": traceback.format_exc()}
    finally:
        signal.alarm(0)


def main():
    report, sys.stdout = sys.stdout, sys.stderr
    signal.signal(signal.SIGALRM, hang_up)
    warnings.simplefilter("ignore")
    for title, case in cases(sys.argv[1]):
        began = time.monotonic()
        with Client() as client:
            client.wait_for_workers(3, timeout=CASE_SECONDS)
            line = {"case": title, **outcome(case, client)}
            line["seconds"] = time.monotonic() - began
            print(json.dumps(line), file=report)
            report.flush()


main()
