import threading
import traceback

import dask
import numpy as np
from distributed import Client, as_completed, fire_and_forget, wait
from gates import Gate
from tools import holders, inc, raised, until, workers


def case_map_and_gather(c):
    return c.submit(sum, c.map(inc, range(100))).result()


def case_an_error_reaches_its_dependents(c):
    failed = c.submit(divmod, 1, 0)
    return raised(failed.result), raised(c.submit(inc, failed).result)


def case_arguments_hold_futures_at_any_depth(c):
    one, two = c.map(inc, [0, 1])
    return c.submit(dict, a=[one, (two, {"b": one})], c=two).result()


def case_map_takes_several_lists_and_batches(c):
    return c.gather(c.map(pow, range(7), range(7), mod=5, batch_size=3))


def case_keys_of_every_kind(c):
    keys = ["é", ("a", 1, -2.5), ("b", ("c", 2**40)), "long" * 100]
    futures = [c.submit(inc, i + 100, key=key) for i, key in enumerate(keys)]
    return c.gather(futures), c.submit(sum, futures).result()


def case_a_key_runs_once_and_keeps_its_first_definition(c):
    gate = Gate()
    first = c.submit(gate.arrive, key="once")
    wait(first)
    return c.submit(inc, 10, key="once").result(), gate.arrivals()


def case_a_future_knows_its_type_and_traceback(c):
    def fail():
        raise LookupError("gone") from ValueError("why")

    good, bad = c.submit(list, "ab"), c.submit(fail)
    wait([good, bad])
    frames = [frame.name for frame in traceback.extract_tb(bad.traceback())]
    return good.type, good.status, bad.status, bad.exception().__cause__, frames[-1]


def case_a_second_client_shares_results_and_errors(c):
    def submit(client):
        return client.submit(inc, 1, key="ok"), client.submit(divmod, 1, 0, key="bad")

    mine = submit(c)
    wait(mine)
    with Client(set_as_default=False) as other:
        good, bad = submit(other)
        seen = good.result(), raised(bad.result)
    return seen, mine[0].result()


def case_what_cannot_be_pickled(c):
    def fail():
        raise ValueError(threading.Lock())

    return [raised(c.submit(f).result, False) for f in (threading.Lock, fail)]


def case_a_graph_that_cannot_be_unpickled(c):
    class Poison:
        def __reduce__(self):
            return divmod, (1, 0)

        def __dask_tokenize__(self):
            return "poison"

    failed = c.submit(inc, Poison(), key="poisoned")
    return raised(failed.result), c.submit(inc, 1).result()


def case_gather_through_the_scheduler_and_direct(c):
    nested = {"a": c.map(inc, range(5)), "b": (c.submit(inc, 9), "plain")}
    return [c.gather(nested, direct=direct) for direct in (False, True)]


def case_gather_skips_errors(c):
    futures = c.map(divmod, [1, 2, 3], [1, 0, 2])
    return c.gather(futures, errors="skip"), raised(lambda: c.gather(futures))


def case_scatter_each_shape(c):
    shapes = [7, [1, 2], (3, 4), {5}, {"named": 6}, range(3)]
    return [c.gather(c.scatter(s, direct=d)) for d in (False, True) for s in shapes]


def case_scatter_to_one_worker_and_to_all(c):
    target, placed = workers(c)[1], []
    for direct in (False, True):
        one = c.scatter(f"one {direct}", workers=[target], direct=direct)
        every = c.scatter(f"all {direct}", broadcast=True, direct=direct)
        placed.append((holders(c, one) == [target], len(holders(c, every))))
    return placed


def case_scatter_hashes_unless_told_not_to(c):
    same, distinct = ([c.scatter("x", hash=h) for _ in "ab"] for h in (True, False))
    return [(len({f.key for f in fs}), c.gather(fs)) for fs in (same, distinct)]


def case_scatter_to_an_unknown_worker(c):
    return raised(lambda: c.scatter(1, workers=["tls://127.0.0.1:1"], timeout=0.1))


def case_large_buffers_pass_both_ways(c):
    data = np.arange(1_000_000)
    doubled = c.submit(np.add, c.scatter(data), data)
    return np.array_equal(doubled.result(), 2 * data)


def case_get_takes_a_plain_graph(c):
    graph = {"a": 1, "b": (inc, "a"), "c": (sum, ["a", "b"]), "d": "c", "e": (inc,)}
    return c.get(graph, ["d", ["a", "b"]])


def case_a_cycle_is_an_error(c):
    return raised(lambda: c.get({"p": (inc, "q"), "q": (inc, "p")}, "p"), False)


def case_a_released_result_leaves_its_worker(c):
    future = c.submit(inc, 1, key="brief")
    wait(future)
    before = holders(c, future)
    future.release()
    return len(before), until(lambda: not holders(c, future))


def case_cancel_takes_dependents_but_not_inputs(c):
    gate, source = Gate(), c.submit(inc, 1)
    running = c.submit(gate.hold, source)
    dependent = c.submit(inc, running)
    until(gate.arrivals)
    running.cancel(reason="bored")
    until(dependent.cancelled)
    gate.open()
    errors = [raised(f.result, False) for f in (running, dependent)]
    return errors, raised(dependent.result)[1].partition(" ")[2], source.result()


def case_cancel_spares_another_client_unless_forced(c):
    gate = Gate()
    with Client(set_as_default=False) as other:
        theirs = [other.submit(gate.hold, i, key=f"shared-{i}") for i in range(2)]
        until(lambda: len(gate.arrivals()) == 2)
        mine = [c.submit(gate.hold, i, key=f"shared-{i}") for i in range(2)]
        c.submit(inc, 1).result()
        c.cancel(mine[0])
        c.cancel(mine[1], force=True)
        until(theirs[1].cancelled)
        gate.open()
        return theirs[0].result(), raised(theirs[1].result, False)


def case_a_cancelled_key_can_be_submitted_again(c):
    gate = Gate()
    first = c.submit(gate.hold, 1, key="again")
    until(gate.arrivals)
    first.cancel()
    c.submit(inc, 1).result()
    second = c.submit(gate.hold, 1, key="again")
    gate.open()
    return second.result()


def fail_until(gate, attempt):
    if (arrived := gate.arrive()) < attempt:
        raise RuntimeError(f"attempt {arrived}")
    return arrived


def case_retry_starts_from_the_cause(c):
    cause = c.submit(fail_until, Gate(), 2)
    effect = c.submit(inc, cause)
    before = raised(effect.result)
    effect.retry()
    until(lambda: effect.status == cause.status == "finished")
    return before, effect.result(), cause.result()


def case_retries_are_counted(c):
    enough, few = (c.submit(fail_until, Gate(), 3, retries=n) for n in (2, 1))
    with dask.annotate(retries=1):
        annotated = dask.delayed(fail_until)(Gate(), 2)
    return enough.result(), raised(few.result), annotated.compute()


def case_as_completed_follows_the_order_of_ending(c):
    gates = [Gate(), Gate()]
    futures = [c.submit(gate.hold, i) for i, gate in enumerate(gates)]
    stream = as_completed(futures, with_results=True)
    gates[1].open()
    results = [next(stream)[1]]
    stream.add(c.submit(inc, 10))
    results.append(next(stream)[1])
    gates[0].open()
    return results + [result for _, result in stream]


def case_wait_for_the_first_and_with_a_timeout(c):
    gate = Gate()
    slow, quick = c.submit(gate.hold), c.submit(inc, 1)
    first = wait([slow, quick], return_when="FIRST_COMPLETED")
    late = raised(lambda: wait(slow, timeout=0.05), False)
    gate.open()
    return first.done == {quick}, late, len(wait([slow, quick]).done)


def case_fire_and_forget_outlives_its_client(c):
    gate, after = Gate(), Gate()
    with Client(set_as_default=False) as other:
        last = other.submit(after.arrive, other.submit(gate.hold, "fired"))
        fire_and_forget(last)
        until(gate.arrivals)
    gate.open()
    return until(after.arrivals), after.arrivals(), until(lambda: not holders(c, last))


def case_the_executor(c):
    with c.get_executor() as executor:
        return list(executor.map(inc, range(4))), executor.submit(inc, 7).result()
