"""Code that runs on workers outside tasks, and what they tell clients."""

import contextlib
import gzip
import importlib
import io
import logging
import tempfile
import warnings
from pathlib import Path

import distributed
import msgpack
from distributed import WorkerPlugin, get_worker
from distributed.cluster_dump import DumpArtefact
from tools import inc, raised, until, workers


def case_run_on_all_and_on_some(c):
    async def own_address(dask_worker):
        return dask_worker.address

    everywhere = c.run(own_address)
    some = c.run(inc, 1, workers=workers(c)[:1])
    return [everywhere[w] == w for w in workers(c)], list(some.values())


def case_run_that_fails(c):
    def run(on_error):
        return list(c.run(divmod, 1, 0, on_error=on_error).values())

    return raised(lambda: run("raise")), run("return"), run("ignore")


def case_run_on_scheduler_without_its_state(c):
    return c.run_on_scheduler(inc, 1), raised(lambda: c.run_on_scheduler(divmod, 1, 0))


def case_upload_file_and_a_new_version(c):
    def answer():
        return importlib.import_module("uploaded").ANSWER

    answers = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "uploaded.py")
        for value in (1, 22):
            path.write_text(f"ANSWER = {value}")
            c.upload_file(str(path))
            answers += c.submit(answer, pure=False).result(), c.run_on_scheduler(answer)
    return answers


class Recorder(WorkerPlugin):
    def __init__(self, label):
        self.label = label

    def setup(self, worker):
        self.record = worker.__dict__.setdefault("record", [])
        self.record.append(f"setup {self.label}")

    def transition(self, key, start, finish, **_):
        if key == "watched" and finish == "memory":
            self.record.append(f"{self.label} saw {start}")

    def teardown(self, worker):
        self.record.append(f"teardown {self.label}")


def case_a_worker_plugin_from_setup_to_teardown(c):
    repeated = Recorder("ignored")
    repeated.idempotent = True
    for plugin in (Recorder("first"), Recorder("second"), repeated):
        c.register_plugin(plugin, name="recorder")
    c.submit(inc, 1, key="watched").result()
    c.unregister_worker_plugin("recorder")
    records = c.run(lambda dask_worker: dask_worker.__dict__.pop("record"))
    return sorted(records.values()), raised(
        lambda: c.unregister_worker_plugin("recorder")
    )


class Broken(WorkerPlugin):
    def setup(self, worker):
        raise OSError("no setup")


def case_a_worker_plugin_that_fails(c):
    error = raised(lambda: c.register_plugin(Broken(), name="broken"))
    c.unregister_worker_plugin("broken")
    return error


def case_events_are_kept_and_passed_to_subscribers(c):
    heard = []
    c.subscribe_topic("news", lambda event: heard.append(event[1]))
    c.submit(inc, 1).result()
    c.log_event("news", {"from": "client"})
    c.submit(lambda: get_worker().log_event(["news", "more"], {"n": (1, 2)})).result()
    until(lambda: len(heard) == 2)
    kept = [message for _, message in c.get_events("news")]
    signed = heard[1].get("worker") in workers(c)
    return (
        kept == heard,
        heard[0],
        heard[1]["n"],
        signed,
        len(c.get_events("more")),
        c.get_events("none"),
    )


def case_prints_and_warnings_are_forwarded(c):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        c.submit(distributed.print, "a", 1, sep="-", end="!").result()
        until(printed.getvalue)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "careful")
        c.submit(distributed.warn, "careful", FutureWarning).result()
        until(lambda: caught)
    return printed.getvalue(), caught[0].category


def case_logging_is_forwarded(c):
    heard, handler = [], logging.Handler()
    handler.emit = lambda record: heard.append(record.getMessage())
    logging.getLogger("forwarded").addHandler(handler)
    c.forward_logging("forwarded")
    c.submit(lambda: logging.getLogger("forwarded").error("%d left", 3)).result()
    until(lambda: heard)
    c.unforward_logging("forwarded")
    return heard


def case_a_notebook_shows_the_client_and_its_workers(c):
    page = c._repr_html_()
    return [address in page for address in workers(c)]


def case_a_dump_of_the_cluster_can_be_read(c):
    kept = c.submit(inc, 1, key=("dumped", 0))
    stuck = c.submit(inc, kept, key="stuck", workers=["nobody"])
    until(
        lambda: (
            c.sync(c.scheduler.get_task_status, keys=["stuck"])["stuck"] == "no-worker"
        )
    )
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for remotely in (False, True):
            path = f"{folder}/{remotely}.msgpack.gz"
            c.dump_cluster_state(path, remotely, exclude=["run_spec", "events"])
            # Dask's own loader refuses the numbers that some releases write as keys.
            with gzip.open(path) as file:
                dump = DumpArtefact(
                    msgpack.unpack(file, strict_map_key=False, use_list=False)
                )
            found += (
                kept.key
                in [task["key"] for task in dump.scheduler_tasks_in_state("memory")],
                [task["key"] for task in dump.scheduler_tasks_in_state("no-worker")],
                dump.scheduler_story(stuck.key)[stuck.key][-1][:3],
                sorted(dump["workers"]) == workers(c),
                dump.missing_workers(),
            )
    return found
