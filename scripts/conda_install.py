"""Install packages from conda-forge in a folder.

Usage: conda_install.py INSTALL_DIR RUNTIME_DIR PACKAGE...

RUNTIME_DIR is where the folder will be seen when its programs run.
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, runtime_prefix: Path, specs: list[str]) -> None:
    packages = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(
        packages, prefix, alternative_target_prefix=runtime_prefix, show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    # rattler's threads can crash the interpreter while it shuts down:
    # https://github.com/PyO3/pyo3-async-runtimes/issues/40
    os._exit(0)
