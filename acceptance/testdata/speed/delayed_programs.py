"""Graphs of tiny tasks."""

from math import isqrt

import dask

from speed.harness import program


@dask.delayed
def increment(x):
    return x + 1


@dask.delayed
def add(x, y):
    return x + y


@dask.delayed
def smooth(left, middle, right):
    return (left + 2 * middle + right) / 4


@program(small=8, large=150)
def chains(client, n, seed, timed):
    ends = range(seed, seed + 20)
    for _ in range(n):
        ends = [increment(x) for x in ends]
    total = dask.delayed(sum)(ends)
    with timed():
        return total.compute()


@program(small=75, large=1500)
def tree(client, n, seed, timed):
    level = [increment(seed + i) for i in range(n)]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        level = [add(x, y) for x, y in pairs] + level[len(level) // 2 * 2 :]
    with timed():
        return level[0].compute()


@program(small=150, large=3000)
def stencil(client, n, seed, timed):
    side = isqrt(n)
    cells = [increment(seed + i * i) for i in range(side)]
    for _ in range(side):
        cells = [smooth(cells[i - 2], cells[i - 1], cells[i]) for i in range(side)]
    row = dask.delayed(cells)
    with timed():
        return row.compute()
