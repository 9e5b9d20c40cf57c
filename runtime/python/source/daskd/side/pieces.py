"""Objects that are pickled once for a graph, and the opcodes with which each task loads its copy."""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from daskd.side.channel import Frame

#: A smaller buffer is not worth a frame of its own.
SMALL_BUFFER = 1 << 10
#: A smaller pickle may be stored several times.
LARGE_PICKLE = 1 << 12

START = pickle.PROTO + b"\x05"
_LOADS = pickle.GLOBAL + b"pickle\nloads\n"
_PARTIAL = pickle.GLOBAL + b"functools\npartial\n"
_GETITEM = pickle.GLOBAL + b"operator\ngetitem\n"


def load_opcodes(buffers: int) -> bytes:
    """Unpickle the next buffer, with some after it as its own."""
    if buffers == 1:
        return _LOADS + pickle.NEXT_BUFFER + pickle.TUPLE1 + pickle.REDUCE
    # Only a constructor can be given a keyword: partial(loads, first, buffers=rest)().
    return b"".join(
        (
            _PARTIAL + _LOADS + pickle.NEXT_BUFFER + pickle.TUPLE2,
            pickle.EMPTY_DICT + pickle.UNICODE + b"buffers\n",
            pickle.MARK + pickle.NEXT_BUFFER * (buffers - 1) + pickle.TUPLE,
            pickle.SETITEM + pickle.NEWOBJ_EX + pickle.EMPTY_TUPLE + pickle.REDUCE,
        )
    )


class Buffers:
    """Numbers a graph's out-of-band buffers, in the order in which Go gets them."""

    def __init__(self) -> None:
        self._count = 0
        self._unsent: list[Frame] = []
        self.unsent_bytes = 0

    def add(self, frames: Sequence[Frame]) -> tuple[int, ...]:
        self._unsent += frames
        self.unsent_bytes += sum(map(len, frames))
        self._count += len(frames)
        return tuple(range(self._count - len(frames), self._count))

    def take_unsent(self) -> list[Frame]:
        unsent, self._unsent, self.unsent_bytes = self._unsent, [], 0
        return unsent


class OutOfBand(list[Frame]):
    """Collects the buffers of one pickle."""

    def offer(self, buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if len(view) < SMALL_BUFFER:
            return True
        self.append(view)
        return False


def _has_identity(value: object) -> bool:
    """Whether a copy would not equal it, as with a sentinel. Classes and functions find their own way."""
    return type(value).__eq__ is object.__eq__ and not (
        callable(value) or isinstance(value, ModuleType)
    )


class Piece:
    """Some objects in one pickle."""

    def __init__(self, objects: Sequence[object]) -> None:
        self.objects = tuple(objects)
        output, buffers = io.BytesIO(), OutOfBand()
        pickler = cloudpickle.Pickler(output, 5, buffer_callback=buffers.offer)
        pickler.dump(self.objects)
        self._frames = [output.getvalue(), *buffers]
        self._numbers: tuple[int, ...] = ()
        self.size = sum(map(len, self._frames))
        #: What must stay one object if a task also reaches it by another way.
        self.members = {
            identity: value
            for identity, (_, value) in pickler.memo.copy().items()
            if _has_identity(value)
        }

    def store(self, buffers: Buffers) -> tuple[int, ...]:
        if not self._numbers:
            self._numbers, self._frames = buffers.add(self._frames), []
        return self._numbers


@dataclass(frozen=True, slots=True)
class Prelude:
    """The start of a pickle, which leaves some objects in the unpickler's memo."""

    opcodes: bytes
    buffers: tuple[int, ...]
    #: The same memo, as the pickler of the rest must have it.
    memo: dict[int, tuple[int, Any]]


def _regroup(pieces: Sequence[Piece]) -> list[Piece]:
    """Join all but the large pieces that stand alone, so that functions keep their common globals."""
    apart: list[Piece] = []
    joined: list[Piece] = []
    for piece in pieces:
        alone = piece.size >= LARGE_PICKLE and (
            not piece.members
            or all(
                other is piece or piece.members.keys().isdisjoint(other.members.keys())
                for other in pieces
            )
        )
        (apart if alone else joined).append(piece)
    if len(joined) > 1:
        joined = [Piece([value for piece in joined for value in piece.objects])]
    return apart + joined


def make_prelude(pieces: Sequence[Piece], buffers: Buffers) -> Prelude:
    opcodes = [START]
    numbers: list[int] = []
    memo: dict[int, tuple[int, Any]] = {}
    for piece in _regroup(pieces):
        stored = piece.store(buffers)
        numbers += stored
        opcodes += load_opcodes(len(stored)), pickle.MEMOIZE, pickle.POP
        whole = pickle.LONG_BINGET + struct.pack("<I", len(memo))
        memo[id(piece.objects)] = len(memo), piece.objects
        for place, value in enumerate(piece.objects):
            opcodes += _GETITEM, whole, pickle.BININT, struct.pack("<i", place)
            opcodes += pickle.TUPLE2, pickle.REDUCE, pickle.MEMOIZE, pickle.POP
            memo[id(value)] = len(memo), value
    return Prelude(b"".join(opcodes), tuple(numbers), memo)
