"""The two pickles that P2P shuffles need of their scheduler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from distributed.protocol.pickle import dumps
from distributed.protocol.serialize import ToPickle
from distributed.shuffle._core import P2PBarrierTask, ShuffleRunSpec
from distributed.shuffle._exceptions import P2PIllegalStateError
from distributed.shuffle._worker_plugin import ShuffleWorkerPlugin


def pickled_plugin() -> object:
    return dumps(ShuffleWorkerPlugin())


def lay_out(
    run: int,
    barrier: P2PBarrierTask,
    workers: Sequence[str],
    siblings: Sequence[ShuffleRunSpec[Any]],
) -> dict[str, object]:
    spec = barrier.spec
    placed: dict[Any, str] = {}
    for sibling in siblings:
        for partition, worker in sibling.worker_for.items():
            if placed.setdefault(partition, worker) != worker:
                raise P2PIllegalStateError(
                    f"Shuffle {spec.id} cannot start: those that it must meet have "
                    f"partition {partition!r} on both {placed[partition]} and {worker}"
                )
    worker_for = {
        partition: placed.get(partition) or spec.pick_worker(partition, workers)
        for partition in spec.output_partitions
    }
    run_spec = spec.create_new_run(worker_for=worker_for, span_id=None).run_spec
    # Dask counts runs in each process, and there are several of these.
    object.__setattr__(run_spec, "run_id", run)
    return {"spec": ToPickle(run_spec), "addresses": sorted(set(worker_for.values()))}
