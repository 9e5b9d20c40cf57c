"""Results that a shortcut in serialising would change."""

import collections
import enum

import numpy as np
from distributed import wait
from load import on
from tools import raised, workers


class Text(str):
    pass


class Whole(int):
    pass


class Colour(enum.IntEnum):
    RED = 1


Point = collections.namedtuple("Point", "x y")


def scalars():
    whole = [0, -1, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**40]
    real = [1.0, -0.0, 0.1, float("nan"), float("-inf"), 1j]
    return [None, True, False, *whole, *real, "", "é\0😀", b"", b"\xff", ...]


def lookalikes():
    return [
        Text("text"),
        Whole(3),
        Colour.RED,
        Point(1, 2),
        np.float64(1.5),
        np.int8(1),
        np.bool_(True),
        np.str_("a"),
        bytearray(b"ab"),
    ]


def containers():
    return [
        (),
        [],
        {},
        (1, [2, (3,)]),
        [(1, 2), [True, None]],
        {1: "a", (2, 3): b"b", None: [2**70]},
        {7},
        frozenset([7]),
        collections.OrderedDict(a=(1,)),
        {"status": "error", "op": "close"},
        range(3),
    ]


def surrogates():
    return ["\udc80", ["\ud800"], {"\udfff": 1}]


def describe(value):
    return type(value).__name__, ascii(value)


def journeys(c, values):
    """Each value is made on one worker, and seen from there, from another and from the client."""
    first, second, _ = workers(c)
    made = c.map(lambda i: values()[i], range(len(values())), **on(first))
    wait(made)
    return (
        [future.type for future in made],
        [c.nbytes(summary=False)[future.key] for future in made[:3]],
        [c.gather(c.map(describe, made, **on(worker))) for worker in (first, second)],
        [list(map(describe, c.gather(made, direct=d))) for d in (False, True)],
    )


def case_scalars(c):
    return journeys(c, scalars)


def case_subclasses_and_lookalikes(c):
    return journeys(c, lookalikes)


def case_containers(c):
    return journeys(c, containers)


def case_strings_that_are_not_unicode(c):
    return journeys(c, surrogates)


def case_odd_values_as_arguments(c):
    values = scalars() + lookalikes() + containers() + surrogates()
    return c.gather(c.map(describe, values, pure=False))


def case_arrays_keep_their_form_between_workers(c):
    def arrays():
        frozen = np.arange(4)
        frozen.flags.writeable = False
        return [
            np.arange(100_000),
            frozen,
            np.ones((2, 3), order="F"),
            np.arange(10)[::3],
            np.zeros(0),
            np.array([1, "a", None], dtype=object),
            np.ma.masked_equal([1, 2], 2),
        ]

    def form(array):
        flags = array.flags
        return repr(array), flags.writeable, flags.f_contiguous

    first, second, _ = workers(c)
    made = c.map(lambda i: arrays()[i], range(len(arrays())), **on(first))
    return c.gather(c.map(form, made, **on(second))), list(map(form, c.gather(made)))


def case_a_result_that_cannot_travel_serves_where_it_is(c):
    there = on(workers(c)[0])
    generator = c.submit(lambda: (i for i in range(3)), **there)
    return c.submit(sum, generator, **there).result(), raised(generator.result, False)


def case_a_result_whose_size_is_odd(c):
    class Sized:
        def __init__(self, size):
            self.size = size

        def __sizeof__(self):
            return int(self.size)

    futures = c.map(Sized, [0, "not a number"])
    wait(futures)
    sizes = c.nbytes(summary=False)
    return [(future.result().size, sizes[future.key]) for future in futures]
