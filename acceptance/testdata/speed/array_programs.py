"""Arrays in small chunks. Sizes count chunks, their products or their columns."""

from math import isqrt

import dask.array as da
import pandas as pd
import xarray as xr

from speed.harness import program

CHUNK = 50


def square(chunks, seed):
    side = isqrt(chunks) * CHUNK
    return da.random.default_rng(seed).random((side, side), chunks=CHUNK)


@program(small=36, large=676)
def reduction(client, n, seed, timed):
    x = square(n, seed)
    spread = (x - x.mean(axis=0)).std(axis=1)
    with timed():
        return spread.compute()


@program(small=64, large=1728)
def matmul(client, n, seed, timed):
    # Whole numbers, since the rounding of BLAS differs from run to run on some processors.
    side = round(n ** (1 / 3)) * CHUNK
    x = da.random.default_rng(seed).integers(1000, size=(side, side), chunks=CHUNK)
    product = x @ x.T
    with timed():
        return product.compute()


@program(small=9, large=169)
def overlap(client, n, seed, timed):
    def blur(block):
        block = block.copy()
        block[1:-1] = (block[:-2] + block[1:-1] + block[2:]) / 3
        return block

    total = square(n, seed).map_overlap(blur, depth=1, boundary="reflect").sum()
    with timed():
        return total.compute()


@program(small=36, large=784)
def rechunk(client, n, seed, timed):
    peaks = square(n, seed).rechunk((-1, CHUNK // 2)).max(axis=0)
    with timed():
        return peaks.compute()


@program(small=1, large=20)
def xarray_anomaly(client, n, seed, timed):
    days = pd.date_range("2001-01-01", periods=365)
    shape, chunks = (len(days), 20, 20 * n), (30, 20, 20)
    temperature = xr.DataArray(
        da.random.default_rng(seed).random(shape, chunks=chunks),
        dims=("time", "lat", "lon"),
        coords={"time": days},
    )
    monthly = temperature.resample(time="MS").mean()
    variability = abs(monthly - monthly.mean("time")).max("time")
    with timed():
        return variability.compute()
