"""Programs in Dask's collections, and in libraries that build on it."""

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import xarray as xr
from distributed import futures_of, wait
from gates import Gate, die, kill
from tools import inc, raised, until

NUMBERS = np.arange(24 * 24).reshape(24, 24)
TABLE = pd.DataFrame({"id": np.arange(200) * 37 % 200, "group": np.arange(200) % 7})


def p2p():
    return dask.config.set(
        {"dataframe.shuffle.method": "p2p", "array.rechunk.method": "p2p"}
    )


def rows(frame):
    return sorted(frame.compute().to_numpy().tolist())


def case_array(c):
    x = da.from_array(NUMBERS, chunks=8)
    smooth = x.map_overlap(lambda b: b + np.roll(b, 1, 0), depth=1, boundary=0)
    results = dask.compute((x @ x.T).sum(0), smooth[::5, 3], x[x % 97 == 0], x.argmax())
    return [result.tolist() for result in results]


def case_persist_and_compute(c):
    x = (da.from_array(NUMBERS, chunks=12) + 1).persist()
    wait(x)
    total, top = c.compute([x.sum(), x.max()])
    return len(futures_of(x)), total.result(), top.result()


def case_an_error_in_one_chunk(c):
    def check(block):
        if 0 in block:
            raise ValueError("a zero")
        return block

    x = da.arange(40, chunks=4).map_blocks(check, dtype=int)
    return raised(x.sum().compute), x[4:].sum().compute()


def case_dataframe(c):
    frame = dd.from_pandas(TABLE, npartitions=4).persist()
    means = frame.groupby("group").id.mean().compute().sort_index()
    return (
        means.to_dict(),
        len(frame[frame.id > 50]),
        frame.id.cumsum().compute().iloc[-1],
    )


def case_bag(c):
    bag = db.from_sequence(range(60), npartitions=4).map(inc).filter(lambda n: n % 2)
    groups = bag.groupby(lambda n: n % 3, shuffle="tasks").starmap(
        lambda k, ns: (k, sum(ns))
    )
    return sorted(groups), bag.topk(3).compute()


def case_delayed(c):
    level = [dask.delayed(inc)(i) for i in range(64)]
    while len(level) > 1:
        level = [a + b for a, b in zip(level[::2], level[1::2], strict=True)]
    return dask.compute({"total": level[0], "parts": dask.delayed(divmod)(level[0], 7)})


def case_xarray(c):
    days = pd.date_range("2020-01-20", periods=24)
    data = xr.DataArray(NUMBERS, {"time": days}, ("time", "x")).chunk(time=8, x=12)
    anomaly = data.groupby("time.month") - data.groupby("time.month").mean()
    both = xr.Dataset({"high": anomaly.max("x"), "total": data.sum("x")}).compute()
    return both.high.values.tolist(), both.total.values.tolist()


def case_joblib(c):
    with joblib.parallel_config(backend="dask", scatter=[NUMBERS]):
        run = joblib.Parallel(n_jobs=-1)
        taken = run(joblib.delayed(np.take)(NUMBERS, i) for i in range(20))
        return taken, raised(lambda: run([joblib.delayed(divmod)(1, 0)]))


def case_p2p_shuffle_again_and_again(c):
    with p2p():
        shuffled = dd.from_pandas(TABLE, npartitions=4).shuffle("group")
        groups = shuffled.map_partitions(lambda part: part.groupby("group").id.sum())
        return [sorted(groups.compute().items()) for _ in range(3)]


def case_p2p_merge_and_set_index(c):
    with p2p():
        left, right = (dd.from_pandas(TABLE, npartitions=n) for n in (4, 3))
        merged = left.merge(right[right.group < 2], on="id", broadcast=False)
        return rows(merged), rows(merged), left.set_index("id").compute().group.tolist()


def case_p2p_rechunk_again_and_again(c):
    with p2p():
        turned = da.from_array(NUMBERS, chunks=(4, 24)).rechunk((24, 4))
        return [np.array_equal(turned.compute(), NUMBERS) for _ in range(3)]


def case_p2p_with_an_input_that_fails(c):
    def check(part):
        if 0 in part.index:
            raise ValueError("a zero")
        return part

    with p2p():
        frame = dd.from_pandas(TABLE, npartitions=4).map_partitions(check, meta=TABLE)
        return raised(frame.shuffle("group").compute)


def is_shuffling(dask_worker):
    return bool(dask_worker.plugins["shuffle"].shuffle_runs._active_runs)


def case_p2p_merge_loses_a_worker_while_it_transfers(c):
    gate = Gate()

    def hold_the_first(part):
        return gate.hold(part) if 0 in part.index else part

    with p2p():
        left, right = (dd.from_pandas(TABLE, npartitions=n) for n in (6, 5))
        left = left.map_partitions(hold_the_first, meta=TABLE)
        merged = c.compute(left.merge(right, on="id", broadcast=False))
        until(lambda: any(c.run(is_shuffling).values()))
        kill(c, max(c.run(is_shuffling).items(), key=lambda item: item[1])[0])
        gate.open()
        return sorted(merged.result().to_numpy().tolist())


def case_p2p_rechunk_loses_a_worker_while_it_unpacks(c):
    gate = Gate()

    def die_once(block, block_id=None):
        if block_id == (0, 0) and gate.arrive() == 1:
            die()
        return block

    with p2p():
        turned = da.from_array(NUMBERS, chunks=(4, 24)).rechunk((24, 2))
        result = turned.map_blocks(die_once, meta=NUMBERS[:0, :0]).compute()
        return np.array_equal(result, NUMBERS), len(gate.arrivals())
