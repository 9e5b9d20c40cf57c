"""What users' code is given in place of the Scheduler."""

from __future__ import annotations

from typing import Any, NoReturn

import cloudpickle  # type: ignore[import-untyped]
from distributed._async_taskgroup import AsyncTaskGroup
from distributed.core import Server
from distributed.diagnostics.plugin import WorkerPlugin, _UploadDirectoryNannyPlugin
from distributed.protocol.pickle import loads


def needs_stock(what: str) -> NotImplementedError:
    return NotImplementedError(
        f'{what} needs Dask\'s own scheduler; set engine = "python" on the dask_cluster'
    )


def _for_workers(upload: _UploadDirectoryNannyPlugin) -> bytes:
    # A local class is pickled by value, so workers need nothing of ours.
    class UploadDirectory(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            upload.setup(worker)

    return bytes(cloudpickle.dumps(UploadDirectory()))


class StandIn:
    upload_file = Server.upload_file

    def __init__(
        self, address: str, id: str, directory: str, worker_plugins: list[Any]
    ) -> None:
        self.address, self.id, self.local_directory = address, id, directory
        self._worker_plugins = worker_plugins
        # distributed.worker.run leaves here what nobody waits for.
        self._ongoing_background_tasks = AsyncTaskGroup()

    def __repr__(self) -> str:
        return f"<Scheduler {self.address!r}, in Go>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise needs_stock(f"Scheduler.{name}")

    async def register_worker_plugin(
        self, comm: None, plugin: bytes, name: str, idempotent: bool = False
    ) -> dict[str, Any]:
        """Go registers it once the call in hand has returned, so no worker has answered."""
        self._worker_plugins.append(
            {"name": name, "plugin": plugin, "idempotent": bool(idempotent)}
        )
        return {}

    async def register_nanny_plugin(
        self, comm: None, plugin: bytes, name: str, idempotent: bool = False
    ) -> dict[str, Any]:
        upload = loads(plugin)
        if type(upload) is not _UploadDirectoryNannyPlugin or upload.restart:
            raise NotImplementedError(
                "This cluster has no Python nanny, so it cannot run a nanny plugin. "
                "Leave out restart_workers, or use a WorkerPlugin."
            )
        return await self.register_worker_plugin(
            comm, _for_workers(upload), name, idempotent
        )
