"""Print the path of a Terraform that is new enough, installing one if need be.

Usage: find_terraform.py OLDEST_VERSION INSTALL_DIR
"""

from __future__ import annotations

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

from conda_install import install
from packaging.version import Version

INSTALLED_VERSION = "1.15.5"


def version_of(terraform: str) -> Version:
    answer = subprocess.run(
        [terraform, "version", "-json"], capture_output=True, check=True
    )
    return Version(json.loads(answer.stdout)["terraform_version"])


def find(oldest: Version, prefix: Path) -> Path:
    on_path = shutil.which("terraform")
    if on_path and version_of(on_path) >= oldest:
        return Path(on_path)
    installed = prefix / "bin" / "terraform"
    if not installed.exists():
        print(f"Installing Terraform {INSTALLED_VERSION} in {prefix}", file=sys.stderr)
        asyncio.run(install(prefix, prefix, [f"terraform=={INSTALLED_VERSION}"]))
    return installed


if __name__ == "__main__":
    print(find(Version(sys.argv[1]), Path(sys.argv[2])).absolute())
