from distributed import wait
from tools import raised, until, workers

NOWHERE = "tls://127.0.0.1:1"


def ask(c, op, **arguments):
    return c.sync(getattr(c.scheduler, op), **arguments)


def copies(c, futures):
    holders = c.who_has(futures)
    return [len(holders[future.key]) for future in futures]


def await_empty(c):
    until(lambda: not any(c.has_what().values()))


class Counter:
    count = 7


def case_replicate(c):
    first, second, _ = workers(c)
    data = c.scatter([1, 2], workers=[first], hash=False)
    seen = [c.amm.running()]
    for arguments in ({"workers": [first, second]}, {}, {"n": 2}, {"n": 9}):
        c.replicate(data, **arguments)
        seen.append(copies(c, data))
    c.amm.run_once()
    until(lambda: copies(c, data) == [1, 1])
    c.replicate(data)
    c.amm.start()
    seen.append(c.amm.running())
    until(lambda: copies(c, data) == [1, 1])
    c.amm.stop()
    return (
        seen,
        c.amm.running(),
        c.gather(data),
        raised(lambda: c.replicate(data, n=0)),
        raised(lambda: c.replicate(data, workers=[NOWHERE])),
        raised(lambda: ask(c, "replicate", keys=["unknown"])),
    )


def case_rebalance(c):
    await_empty(c)
    first, second, _ = everyone = workers(c)

    def shares():
        held = c.has_what()
        return [len(held[address]) for address in everyone]

    data = c.scatter([bytes([i]) * 1000 for i in range(12)], workers=[first])
    c.rebalance(data[:2], workers=[first, second])
    some = shares()
    c.rebalance()
    return (
        some,
        shares(),
        [value[0] for value in c.gather(data)],
        raised(lambda: c.rebalance(workers=[NOWHERE])),
        sorted(ask(c, "rebalance", keys=["unknown"]).items()),
    )


def case_advice_on_size(c):
    await_empty(c)
    idle = ask(c, "adaptive_target"), len(ask(c, "workers_to_close"))
    first, *others = workers(c)
    x = c.submit(bytes, 1000, workers=[first])
    wait(x)
    return (
        idle,
        ask(c, "adaptive_target", target_duration="1 minute"),
        sorted(ask(c, "workers_to_close")) == others,
        sorted(ask(c, "workers_to_close", target=1)) == others,
        ask(c, "workers_to_close", n=3)[-1] == first,
        len(ask(c, "workers_to_close", minimum=2)),
        ask(c, "workers_to_close", n=0),
        len(ask(c, "workers_to_close", n=1, attribute="name")),
    )


def case_workers_stay_if_data_has_nowhere_to_go(c):
    data = [c.scatter(address, workers=[address]) for address in workers(c)]
    retired = c.retire_workers(workers(c))
    c.wait_for_workers(3)
    return (
        retired,
        c.gather(data) == workers(c),
        c.retire_workers([NOWHERE]),
        raised(lambda: c.retire_workers([NOWHERE], names=["a"])),
        raised(lambda: c.retire_workers([NOWHERE], n=1)),
    )


def case_a_worker_with_an_actor_stays(c):
    first = workers(c)[0]
    future = c.submit(Counter, actor=True, workers=[first])
    counter = future.result()
    return c.retire_workers([first]), counter.count


def case_retire_workers(c):
    first = workers(c)[0]
    data = c.scatter(list(range(20)), workers=[first], hash=False)
    roster = c.sync(c.rpc.connect, c.scheduler.address)
    c.sync(roster.write, {"op": "subscribe_worker_status"})
    before = c.sync(roster.read)["workers"]

    retired = c.retire_workers([first])
    # Its replica starts another.
    changes = []
    while len(changes) < 2:
        changes += c.sync(roster.read)
    c.sync(roster.close)
    (successor,) = changes[1][1]["workers"].values()
    return (
        list(retired) == [first],
        retired[first]["status"],
        c.gather(data),
        len(before),
        changes[0] == ("remove", first),
        changes[1][0],
        sorted(successor) == sorted(before[first]),
    )
