"""Where Dask spills."""

from __future__ import annotations

import os
import tempfile

import dask.config


def scratch_directory(own: str) -> str:
    """Use daskd's folder, or one in the user's with a link by which daskd can remove it."""
    chosen = dask.config.get("temporary-directory")
    if not chosen:
        return own
    parent = os.path.abspath(os.path.expanduser(chosen))
    os.makedirs(parent, exist_ok=True)
    directory = tempfile.mkdtemp(prefix="daskd-", dir=parent)
    os.symlink(directory, os.path.join(own, "elsewhere"))
    return directory
