"""Bags of few records each. A size is the number of partitions."""

from operator import add

import dask.bag as db

from speed.harness import program


def numbers(n, seed):
    return db.from_sequence(range(seed, seed + 20 * n), npartitions=n)


@program(small=75, large=1400)
def fold(client, n, seed, timed):
    total = numbers(n, seed).map(lambda x: x * x).filter(lambda x: x % 3).fold(add)
    with timed():
        return total.compute()


@program(small=75, large=1400)
def foldby(client, n, seed, timed):
    orders = numbers(n, seed).map(lambda i: {"shop": i % 12, "amount": i % 101})
    takings = orders.foldby("shop", lambda sum, order: sum + order["amount"], 0, add, 0)
    with timed():
        return dict(sorted(takings.compute()))
