"""Dataframes of integers, whose sums do not depend on order. A size is the number of partitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

from speed.harness import program

ROWS = 1000


def read_orders(part, customers):
    random = np.random.default_rng(part)
    return pd.DataFrame(
        {
            "customer": random.integers(customers, size=ROWS),
            "shop": random.integers(50, size=ROWS),
            "amount": random.integers(1000, size=ROWS),
        }
    )


def read_customers(part):
    customer = np.arange(part * ROWS, (part + 1) * ROWS)
    return pd.DataFrame({"customer": customer, "region": customer % 7})


def orders(n, seed):
    return dd.from_map(read_orders, range(seed, seed + n), customers=n * ROWS)


@program(small=15, large=150)
def groupby(client, n, seed, timed):
    takings = orders(n, seed).groupby("shop").amount.agg(["sum", "count", "max"])
    with timed():
        return takings.compute()


@program(small=5, large=30)
def merge(client, n, seed, timed):
    joined = orders(n, seed).merge(dd.from_map(read_customers, range(n)), on="customer")
    takings = joined.groupby("region").amount.sum()
    with timed():
        return takings.compute()


@program(small=5, large=40)
def set_index(client, n, seed, timed):
    frame = orders(n, seed)
    # Finding the divisions is a computation of its own.
    with timed():
        indexed = frame.set_index("customer")
        return indexed.map_partitions(lambda p: p.groupby(level=0).sum()).compute()
