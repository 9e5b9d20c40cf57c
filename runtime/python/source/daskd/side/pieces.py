"""Objects that are pickled once for a graph, and the opcodes with which each task loads its copy."""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from daskd.channel import Frame

#: A smaller buffer is not worth a frame of its own.
SMALL_BUFFER = 1 << 10
#: A smaller pickle may be stored with each set of others that it is used with.
LARGE_PICKLE = 1 << 12
#: A smaller one is stored with each task. No function that is pickled by value is that small.
SMALL_PICKLE = 384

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


def _has_identity(value: object, memo: dict[int, Any]) -> bool:
    """Whether a second copy would not equal the first, as with a sentinel."""
    if isinstance(value, FunctionType):
        return id(value.__code__) in memo
    found_by_name = (
        isinstance(value, type | ModuleType | Enum) or type(value).__module__ == "numpy"
    )
    return type(value).__eq__ is object.__eq__ and not found_by_name


class Piece:
    """Some objects in one pickle, which loads as the tuple `contents`."""

    def __init__(self, *objects: object) -> None:
        self.objects = objects
        output, buffers = io.BytesIO(), OutOfBand()
        pickler = cloudpickle.Pickler(output, 5, buffer_callback=buffers.offer)
        pickler.dump(objects)
        self.size = output.tell() + sum(map(len, buffers))

        # What lies within must stay one object for a task that also reaches it by another way.
        memo = pickler.memo.copy()
        contents = {id(value): value for value in objects}
        contents.update(
            (i, value) for i, (_, value) in memo.items() if _has_identity(value, memo)
        )
        self.contents = tuple(contents.values())
        self.places = {identity: place for place, identity in enumerate(contents)}
        self.has_members = len(contents) > len(objects)
        if self.has_members:
            output.seek(-len(pickle.STOP), io.SEEK_END)
            output.write(pickle.POP)
            pickler.dump(self.contents)
        self._frames = [output.getvalue(), *buffers]
        self._numbers: tuple[int, ...] = ()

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
    memo: Any
    #: For the id of each of those objects, the opcode with which the rest refers to it.
    references: dict[int, bytes]


def _get(index: int) -> bytes:
    return (
        pickle.BINGET + bytes([index])
        if index < 256
        else pickle.LONG_BINGET + struct.pack("<I", index)
    )


def _regroup(pieces: Sequence[Piece]) -> list[Piece]:
    """Return the pieces to load from buffers. Those that are left out are within these, or are small."""
    kept: list[Piece] = []
    owners: list[Piece] = []
    knotted: set[Piece] = set()
    for piece in sorted(pieces, key=lambda piece: -piece.size):
        if any(id(piece.objects[0]) in owner.places for owner in owners):
            continue
        for owner in owners:
            if not owner.places.keys().isdisjoint(piece.places.keys()):
                knotted |= {owner, piece}
        kept.append(piece)
        if piece.has_members:
            owners.append(piece)
    apart = [p for p in kept if p.size >= LARGE_PICKLE and p not in knotted]
    # In one pickle, functions keep their common globals.
    joined = [p for p in kept if SMALL_PICKLE <= p.size < LARGE_PICKLE or p in knotted]
    if len(joined) > 1:
        joined = [Piece(*(piece.objects[0] for piece in joined))]
    return apart + joined


def make_prelude(pieces: Sequence[Piece], buffers: Buffers) -> Prelude:
    opcodes = [START]
    numbers: list[int] = []
    memo: dict[int, tuple[int, Any]] = {}
    left = {id(piece.objects[0]): piece.objects[0] for piece in pieces}
    identities = list(left)
    for piece in _regroup(pieces):
        stored = piece.store(buffers)
        numbers += stored
        opcodes += load_opcodes(len(stored)), pickle.MEMOIZE, pickle.POP
        whole = _get(len(memo))
        memo[id(piece.contents)] = len(memo), piece.contents
        for identity in left.keys() & piece.places.keys():
            place = pickle.BININT + struct.pack("<i", piece.places[identity])
            opcodes += _GETITEM, whole, place, pickle.TUPLE2, pickle.REDUCE
            opcodes += pickle.MEMOIZE, pickle.POP
            memo[identity] = len(memo), left.pop(identity)

    output = io.BytesIO()
    pickler = cloudpickle.Pickler(output, 5)
    pickler.memo = memo
    if left:
        pickler.dump(list(left.values()))
        opcodes += output.getvalue().removesuffix(pickle.STOP), pickle.POP
    memo = pickler.memo.copy()
    references = {identity: _get(memo[identity][0]) for identity in identities}
    # A pickler copies another's memo much faster than it does a dict.
    return Prelude(b"".join(opcodes), tuple(numbers), pickler.memo, references)
