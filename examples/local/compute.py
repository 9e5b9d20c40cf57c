"""Ordinary Dask code. Run it with: daskctl run CLUSTER_ID -- python compute.py"""

import dask.array as da
import dask.datasets
from distributed import Client


def main() -> None:
    with Client() as client:
        x = da.random.default_rng(0).random((16_000, 16_000), chunks=1_000)
        print(f"dask.array: the mean of x + x.T is {(x + x.T).mean().compute():.4f}")

        frame = dask.datasets.timeseries(end="2000-03-01", seed=0)
        rows = frame.groupby("name").x.count().compute()
        print(f"dask.dataframe: {rows.sum():,} rows in {len(rows)} groups")

        print(f"The Client now sees {len(client.nthreads())} workers")


if __name__ == "__main__":
    main()
