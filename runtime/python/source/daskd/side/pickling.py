"""Pickles each task of a graph on its own, but what they share only once.

An object that turns up in a second task becomes a Piece, if it is callable or not small. A task
that has some is pickled with those already in the pickler's memo, behind a Prelude that loads them.
"""

from __future__ import annotations

import copyreg
import math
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
    SMALL_PICKLE,
    START,
    Buffers,
    OutOfBand,
    Piece,
    Prelude,
    load_opcodes,
    make_prelude,
)

# A larger pickle travels as a buffer, which nothing on its way has to copy.
_LARGEST_HEADER = 1 << 16
# The lengths from which built-in values are looked at.
_NOTABLE_LENGTH: dict[type, int] = {
    **dict.fromkeys((str, bytes, bytearray), SMALL_PICKLE),
    **dict.fromkeys((list, tuple, dict, set, frozenset), 16),
}
_NO_PRELUDE = Prelude(b"", (), {}, {})
# It stands for a shared object, in a pickle that is then made again.
_STUB = (tuple, ())
_BY_NAME: dict[int, object] = dict.fromkeys(
    map(id, (Task, TaskRef, Alias)), NotImplemented
)

_new = copyreg.__newobj__  # type: ignore[attr-defined]
_dump = pickle.Pickler.dump
_task_state = attrgetter(*Task.get_all_slots())
# This short cut is taken only while it gives what Dask's slower code does.
_sample = Task("key", abs, TaskRef("input"))
_is_same = _sample.__reduce_ex__(5)[:3] == (_new, (Task,), _task_state(_sample))
_QUICK_TASK = Task if _is_same else None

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


class _Census:
    """What the tasks of one graph have in common. It keeps each object, so that its id stays its own."""

    def __init__(self) -> None:
        #: The task in hand, and the ids of the pieces that its last pickling came upon.
        self.number = 0
        self.found: dict[int, None] = {}
        self.pieces: dict[int, Piece] = {}
        #: How to pickle objects that recur, but are too small to share.
        self.small: dict[int, object] = {id(_STUB[0]): NotImplemented}
        #: Tasks that were pickled with a large object which then proved to be shared.
        self.outdated: set[int] = set()
        self._first: dict[int, tuple[int, object]] = {}
        self._members: set[int] = set()

    def is_shared(self, value: object, reduce: Callable[[Any], object] | None) -> bool:
        identity = id(value)
        if identity not in self.pieces:
            first, _ = self._first.setdefault(identity, (self.number, value))
            is_member = identity in self._members
            if first == self.number and not is_member:
                return False
            piece = Piece(value)
            if piece.size < SMALL_PICKLE and not is_member and not callable(value):
                self.small[identity] = reduce and reduce(value)
                return False
            self.pieces[identity] = piece
            self._members.update(piece.places)
            for member in piece.places:
                self.small.pop(member, None)
            if piece.size >= LARGE_PICKLE:
                self.outdated.add(first)
        self.found[identity] = None
        return True


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sees all but built-in values, which costs little."""

    def __init__(self, census: _Census | None) -> None:
        self.parts: list[bytes] = []
        self.buffers = OutOfBand()
        self.census = census
        self.small = census.small if census else _BY_NAME
        self.primed = _NO_PRELUDE.references
        # A miss in cloudpickle's chain of tables costs more than the rest of most objects.
        self.dispatch_table = {}
        for table in reversed(cloudpickle.Pickler.dispatch_table.maps):
            self.dispatch_table.update(table)
        output = SimpleNamespace(write=self.parts.append)
        super().__init__(output, 5, buffer_callback=self.buffers.offer)

    def reducer_override(self, value: object) -> object:
        if type(value) is _QUICK_TASK:
            return _new, (Task,), _task_state(value)
        if reduce := _REDUCERS.get(type(value)):
            return reduce(value)
        if (reduced := self.small.get(id(value))) is not None:
            return reduced
        reduce = super().reducer_override
        if self.census and self.census.is_shared(value, reduce):
            return _STUB
        return reduce(value)

    def run(self, task: GraphNode, prelude: Prelude) -> bytes:
        """Return what is to follow the prelude."""
        self.memo, self.primed = prelude.memo, prelude.references
        self.parts.clear()
        self.buffers.clear()
        _dump(self, task)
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
        #: The size of pickle that calls for the thorough pickler.
        self._closer_look = LARGE_PICKLE if shares else math.inf
        self._preludes: dict[tuple[int, ...], Prelude] = {}
        self._guesses: dict[tuple[int, object], Prelude] = {}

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
        # Tasks of one kind mostly share the same, and a right guess saves a pass.
        key = task.key
        kind = id(getattr(task, "func", None)), key[:1] if type(key) is tuple else None
        prelude = self._guesses.get(kind, _NO_PRELUDE)
        found = self._census.found
        found.clear()
        data = self._pickler.run(task, prelude)
        references = prelude.references
        if (
            found
            or len(data) >= self._closer_look
            or not all(map(data.__contains__, references.values()))
        ):
            # A worker must not load what its task has no use for: it may lack the module.
            used = [i for i, reference in references.items() if reference in data]
            prelude, data = self._pickle_afresh(task, used, len(data))
            self._guesses[kind] = prelude
        return prelude.opcodes + data, prelude.buffers

    def _pickle_afresh(
        self, task: GraphNode, shared: list[int], size: int
    ) -> tuple[Prelude, bytes]:
        """Pickle until the prelude lacks nothing."""
        found = self._census.found
        while True:
            if size >= self._closer_look:
                self._pickler, self._closer_look = (
                    _ThoroughPickler(self._census),
                    math.inf,
                )
            shared += found
            found.clear()
            prelude = self._prelude_for(tuple(shared))
            data = self._pickler.run(task, prelude)
            size = len(data)
            if not found and size < self._closer_look:
                return prelude, data

    def _prelude_for(self, shared: tuple[int, ...]) -> Prelude:
        if (prelude := self._preludes.get(shared)) is None:
            pieces = [self._census.pieces[identity] for identity in shared]
            prelude = self._preludes[shared] = make_prelude(pieces, self.buffers)
        return prelude
