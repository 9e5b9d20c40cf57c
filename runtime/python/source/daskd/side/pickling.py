"""Pickles each task of a graph on its own, but what they share only once.

An object that turns up in a second task, and is not small, becomes a Piece. A task that has
some is pickled with those already in the pickler's memo, behind a Prelude that loads them.
"""

from __future__ import annotations

import copyreg
import pickle
from collections.abc import Callable
from operator import attrgetter, methodcaller
from types import SimpleNamespace
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from dask import _task_spec
from dask._task_spec import Alias, DataNode, GraphNode, Task, TaskRef
from distributed.protocol.pickle import dumps

from daskd.side.pieces import (
    LARGE_PICKLE,
    START,
    Buffers,
    OutOfBand,
    Piece,
    Prelude,
    load_opcodes,
    make_prelude,
)

# Just under the size of the least function that is pickled by value.
_WORTH_SHARING = 384
# A larger pickle travels as a buffer, which nothing on its way has to copy.
_LARGEST_HEADER = 1 << 16
# The lengths from which built-in values are looked at.
_NOTABLE_LENGTH: dict[type, int] = {
    **dict.fromkeys((str, bytes, bytearray), _WORTH_SHARING),
    **dict.fromkeys((list, tuple, dict, set, frozenset), 16),
}
_NO_PRELUDE = Prelude(b"", (), {})
_STUB = (tuple, ())

_new = copyreg.__newobj__  # type: ignore[attr-defined]
_task_state = attrgetter(*Task.get_all_slots())


def _reduce_task(task: Task) -> object:
    return _new, (Task,), _task_state(task)


# Tasks are mostly made of these, and sharing them gains nothing.
_REDUCERS: dict[type, Callable[[Any], object]] = dict.fromkeys(
    (
        Alias,
        DataNode,
        TaskRef,
        slice,
        _task_spec.List,
        _task_spec.Tuple,
        _task_spec.Dict,
    ),
    methodcaller("__reduce_ex__", 5),
)
# The short cut is taken only while it gives what Dask's slower code does.
if (_sample := Task("key", abs, TaskRef("input"))).__reduce_ex__(5)[:3] == _reduce_task(
    _sample
):
    _REDUCERS[Task] = _reduce_task


class _Census:
    """What the tasks of one graph have in common. It keeps each object, so that its id stays its own."""

    def __init__(self) -> None:
        #: The task in hand, and the pieces that its last pickling came upon.
        self.number = 0
        self.found: dict[int, Piece] = {}
        self.pieces: dict[int, Piece] = {}
        #: How to pickle objects that recur, but are too small to share.
        self.small: dict[int, object] = {}
        #: Tasks that were pickled with a large object which then proved to be shared.
        self.outdated: set[int] = set()
        self._first: dict[int, tuple[int, object]] = {}
        self._members: set[int] = set()

    def is_shared(self, value: object, reduce: Callable[[Any], object] | None) -> bool:
        identity = id(value)
        if (piece := self.pieces.get(identity)) is None:
            first, _ = self._first.setdefault(identity, (self.number, value))
            is_member = identity in self._members
            if first == self.number and not is_member:
                return False
            piece = Piece([value])
            if piece.size < _WORTH_SHARING and not is_member:
                self.small[identity] = reduce and reduce(value)
                return False
            self.pieces[identity] = piece
            self._members.update(piece.members)
            for member in piece.members:
                self.small.pop(member, None)
            if piece.size >= LARGE_PICKLE:
                self.outdated.add(first)
        self.found[identity] = piece
        return True


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sees all but built-in values, which costs little."""

    def __init__(self, census: _Census | None) -> None:
        self.parts: list[bytes] = []
        self.buffers = OutOfBand()
        self.census = census
        self.small = census.small if census else {}
        self.primed = _NO_PRELUDE.memo
        # A miss in cloudpickle's chain of tables costs more than the rest of most objects.
        self.dispatch_table = {}
        for table in reversed(cloudpickle.Pickler.dispatch_table.maps):
            self.dispatch_table.update(table)
        output = SimpleNamespace(write=self.parts.append)
        super().__init__(output, 5, buffer_callback=self.buffers.offer)

    def reducer_override(self, value: object) -> object:
        if reduce := _REDUCERS.get(type(value)):
            return reduce(value)
        if (reduced := self.small.get(id(value))) is not None:
            return reduced
        reduce = super().reducer_override
        if self.census and self.census.is_shared(value, reduce):
            return _STUB
        return reduce(value)

    def run(self, task: GraphNode, prelude: Prelude) -> bytes:
        self.memo = self.primed = prelude.memo
        self.parts[:] = (prelude.opcodes,)
        self.buffers.clear()
        pickle.Pickler.dump(self, task)
        return b"".join(self.parts)


class _ThoroughPickler(_Pickler):
    """Sees built-in values too."""

    census: _Census

    def persistent_id(self, value: Any) -> int | None:
        least = _NOTABLE_LENGTH.get(type(value))
        if least is None or len(value) < least:
            return None
        if id(value) in self.primed or id(value) in self.small:
            return None
        return 0 if self.census.is_shared(value, None) else None


class TaskPickler:
    """It serves one graph."""

    def __init__(self, shares: bool) -> None:
        self.buffers = Buffers()
        self._census = _Census()
        self.outdated = self._census.outdated
        self._pickler = _Pickler(self._census if shares else None)
        self._can_look_closer = shares
        self._preludes: dict[tuple[int, ...], Prelude] = {}

    def pickle(self, number: int, task: GraphNode) -> tuple[bytes, tuple[int, ...]]:
        """Return a pickle, and the numbers of its buffers."""
        self._census.number = number
        try:
            data, numbers = self._pickle_sharing(task)
            own = self._pickler.buffers
        except Exception:
            # Dask has reducers of its own, as for HDF5 datasets.
            own, numbers = OutOfBand(), ()
            data = dumps(task, buffer_callback=lambda buffer: own.append(buffer.raw()))
        if own:
            numbers += self.buffers.add(own)
        if len(data) > _LARGEST_HEADER:
            numbers = self.buffers.add([data]) + numbers
            data = START + load_opcodes(len(numbers)) + pickle.STOP
        return data, numbers

    def _pickle_sharing(self, task: GraphNode) -> tuple[bytes, tuple[int, ...]]:
        found = self._census.found
        found.clear()
        # Mostly the function is all that is shared, and knowing so saves a pass.
        function = id(getattr(task, "func", None))
        if piece := self._census.pieces.get(function):
            found[function] = piece
        while True:
            known = len(found)
            prelude = self._prelude_for(found) if known else _NO_PRELUDE
            data = self._pickler.run(task, prelude)
            if len(data) >= LARGE_PICKLE and self._can_look_closer:
                self._pickler = _ThoroughPickler(self._census)
                self._can_look_closer = False
            elif len(found) == known:
                return data, prelude.buffers

    def _prelude_for(self, pieces: dict[int, Piece]) -> Prelude:
        identities = tuple(pieces)
        if (prelude := self._preludes.get(identities)) is None:
            prelude = make_prelude(list(pieces.values()), self.buffers)
            self._preludes[identities] = prelude
        return prelude
