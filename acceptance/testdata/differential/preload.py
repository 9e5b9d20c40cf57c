"""The preload of each worker."""


def dask_setup(worker):
    worker.status_at_preload = worker.status.name
    worker.handlers["double"] = lambda x: 2 * x
