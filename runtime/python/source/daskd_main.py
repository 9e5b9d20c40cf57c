"""Entry point of each Python process that daskd starts: `daskd_main.py ROLE [--outlive-signals]`.

Its folder comes first on the path, so nothing in it may have a name that users' modules do.
"""

from __future__ import annotations

import faulthandler
import gc
import importlib
import os
import platform
import sys
import traceback

OLDEST_PYTHON = (3, 10)


def load_dask(config: dict[str, str]) -> dict[str, str]:
    """Import Dask under the user's settings, and return its versions."""
    import yaml

    # Dask parses its defaults as it is imported, and in pure Python that is a tenth of a worker's start.
    loader = yaml.SafeLoader
    vars(yaml)["SafeLoader"] = getattr(yaml, "CSafeLoader", loader)
    import dask.config

    # Some settings, such as those for logging, are read as distributed is imported.
    dask.config.set(
        {key: dask.config.interpret_value(value) for key, value in config.items()}
    )
    import distributed

    vars(yaml)["SafeLoader"] = loader

    # `daskctl connect` leaves these for notebooks, and takes their files away when it ends.
    preloads = dask.config.get("distributed.client.preload")
    if isinstance(preloads, list):
        preloads[:] = [p for p in preloads if "/daskctl_" not in p]

    # No HTTP port is opened, so its routes need not be imported.
    dask.config.set(
        {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}
    )
    return {
        "python": platform.python_version(),
        "dask": dask.__version__,
        "distributed": distributed.__version__,
    }


def main(role: str, outlive_signals: bool) -> None:
    from daskd import signals
    from daskd.link import Link

    if outlive_signals:
        signals.outlive()
    # Other threads' stacks would push the one that crashed out of the log tail.
    faulthandler.enable(all_threads=False)
    link = Link()
    config = link.receive()["config"] or {}

    # Imports make many objects and no garbage, so collecting only slows the start.
    gc.disable()
    try:
        if sys.version_info < OLDEST_PYTHON:
            raise ImportError(f"Dask needs Python 3.10 or later, not {sys.version}")
        versions = load_dask(config)
    except ImportError as error:
        traceback.print_exc()
        link.fail("dask_missing", f"{sys.executable} cannot import Dask: {error}")
    link.send("hello", versions=versions)

    module = importlib.import_module(f"daskd.{role}")
    # A collection writes to each object that it visits, which would unshare the pages of forks.
    gc.freeze()
    gc.enable()
    while (message := link.receive())["op"] == "fork":
        from daskd.fork import fork

        fork(link, message["pid"])
    if outlive_signals:
        signals.restore_in_forks()
    module.main(link, message)
    # Threads that tasks left behind must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], "--outlive-signals" in sys.argv)
