"""Which releases of distributed the Go scheduler can serve."""

from __future__ import annotations

import distributed
from packaging.version import Version

OLDEST, NEWEST = "2025.4.0", "2026.8.0"


class Unsupported(Exception):
    """Names the release, and says what is wrong with it."""


def require_supported(directory: str, thorough: bool) -> None:
    name = f"distributed {distributed.__version__}"
    version = Version(distributed.__version__)
    if version < Version(OLDEST):
        raise Unsupported(f"{name}, which is older than {OLDEST}")
    if version > Version(NEWEST) and thorough:
        try:
            from daskd.side.selfcheck import find_changes

            changes = find_changes(directory)
        except Exception as error:
            changes = [repr(error)]
        if changes:
            raise Unsupported(
                f"{name}, which differs from {NEWEST}: {'; '.join(changes)}"
            )
