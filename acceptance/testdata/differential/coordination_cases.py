import time

import dask.bag
from distributed import Client, Event, Lock, MultiLock, Queue, Semaphore, Variable, wait
from tools import inc, raised, until

BRIEFLY = 0.02


def is_stored(c, key):
    return any(c.run(lambda dask_worker: key in dask_worker.data).values())


def settle(c):
    """Returns once the scheduler has followed all that this client has streamed."""
    c.submit(inc, 0, pure=False).result()


def case_event(c):
    event = Event(("event", 1))
    seen = [event.is_set(), event.wait(0), event.wait("20ms")]
    waiters = [c.submit(event.wait, pure=False) for _ in range(3)]
    seen += [event.set(), c.gather(waiters), event.is_set(), event.wait(0)]
    return seen, Event(["event", 1]).is_set(), event.clear(), event.is_set()


def case_queue_of_data(c):
    q = Queue()
    for value in (1, None, "a", b"b", [1, 2], {"k": {3}}, 2.5):
        q.put(value)
    return (
        (q.qsize(), q.get(), q.get(timeout=1), q.get(batch=2)),
        (q.get(batch=True), q.get(batch=True), q.qsize()),
        raised(lambda: q.get(timeout=BRIEFLY)),
        raised(lambda: q.get(batch=2, timeout=1)),
    )


def case_queue_with_a_limit(c):
    q = Queue(maxsize=2)
    q.put(0)
    q.put(1)
    refused = raised(lambda: q.put(2, timeout=BRIEFLY))
    producer = c.submit(lambda: [q.put(i) for i in range(2, 7)])
    return refused, q.get(batch=6), q.get(), producer.result()


def case_queue_keeps_futures_alive(c):
    q = Queue()
    future = c.submit(time.time, pure=False)
    q.put(future)
    q.put(future)
    q.put(c.submit(divmod, 1, 0))
    key, value = future.key, future.result()
    del future
    settle(c)
    same = [q.get().result() == value for _ in range(2)]
    return same, raised(q.get().result), until(lambda: not is_stored(c, key))


def case_queue_closes_with_its_last_user(c):
    q, again = Queue("closing"), Queue("closing")
    future = c.submit(inc, 1, pure=False)
    q.put(future)
    key = future.key
    wait(future)
    del future
    again.close()
    settle(c)
    before = q.qsize(), is_stored(c, key)
    q.close()
    until(lambda: not is_stored(c, key))
    return before, raised(q.qsize), raised(q.get), raised(lambda: q.put(1))


def case_a_cancelled_future_is_not_shared(c):
    future = c.submit(inc, 1, key="cancelled-before-sharing")
    wait(future)
    future.cancel()
    settle(c)
    return (
        raised(lambda: Queue().put(future, timeout=BRIEFLY)),
        raised(lambda: Variable().set(future, timeout="20 ms")),
    )


def case_variable(c):
    v = Variable("plain")
    unset = raised(lambda: v.get(timeout=BRIEFLY))
    reader = c.submit(v.get)
    v.set({"a": [1, 2]})
    seen = [reader.result(), v.set(None), v.get()]
    v.delete()
    settle(c)
    logged = [event for _, event in c.get_events("variable-plain")]
    return unset, seen, raised(lambda: v.get(timeout=0)), logged


def case_variable_keeps_its_future_alive(c):
    v = Variable()
    v.set(c.submit(inc, 1, key="first-value"))
    with Client(set_as_default=False) as other:
        seen = [Variable(v.name, other).get().result()]
    failed = c.submit(divmod, 2, 0)
    wait(failed)
    v.set(failed)
    until(lambda: not is_stored(c, "first-value"))
    seen += [v.get().status, raised(v.get().result)]
    v.set(c.submit(inc, 2, key="last-value"))
    kept = v.get()
    v.delete()
    settle(c)
    seen.append(kept.result())
    del kept
    return seen, until(lambda: not is_stored(c, "last-value"))


def case_lock(c):
    lock, rival = Lock("lock"), Lock("lock")
    seen = [lock.locked(), lock.acquire(), rival.locked()]
    seen += [rival.acquire(blocking=False), rival.acquire(timeout=BRIEFLY)]
    seen += [lock.release(), rival.acquire(blocking=False), rival.release()]
    return seen, raised(lock.release)


def case_lock_excludes(c):
    def add_one(_, lock, total):
        with lock:
            total.set(total.get() + 1)

    total = Variable()
    total.set(0)
    c.gather(c.map(add_one, range(12), lock=Lock("adding"), total=total))
    return total.get()


def case_semaphore(c):
    semaphore = Semaphore(2, "pair")
    seen = [semaphore.acquire(timeout=BRIEFLY) for _ in range(3)]
    seen += [semaphore.get_value(), raised(Semaphore(3, "pair").acquire)]
    seen += [semaphore.release(), semaphore.get_value(), semaphore.close()]
    return seen, semaphore.get_value(), semaphore.release(), raised(semaphore.acquire)


def case_multi_lock(c):
    ab, bc, any_one = (MultiLock(list(names)) for names in ("ab", "bc", "abc"))
    seen = [ab.acquire(), bc.acquire(timeout=BRIEFLY), raised(bc.release, False)]
    seen += [any_one.acquire(num_locks=1), any_one.release()]

    def use(names):
        with MultiLock(names):
            return names

    blocked = c.map(use, [["a", "c"], ["c", "b"], ["b", "a"]])
    return seen, ab.release(), c.gather(blocked), bc.acquire(), bc.release()


def case_datasets(c):
    bag = dask.bag.from_sequence(range(10), npartitions=2).persist()
    c.publish_dataset(numbers=bag, plain={"a": 1})
    c.publish_dataset(c.submit(inc, 1, key="published"), name=("tuple", 1))
    del bag
    seen = [c.list_datasets(), raised(lambda: c.publish_dataset(plain=2))]
    c.publish_dataset(plain=3, override=True)
    with Client(set_as_default=False) as other:
        numbers = other.get_dataset("numbers")
        seen += [other.compute(numbers.sum()).result(), other.datasets["plain"]]
        seen += [other.get_dataset(("tuple", 1)).result()]
    for name in c.list_datasets():
        c.unpublish_dataset(name)
    until(lambda: not is_stored(c, "published"))
    missing = raised(lambda: c.get_dataset("plain")), c.get_dataset("plain", default=4)
    return seen, missing, c.list_datasets()


def case_metadata(c):
    c.set_metadata("top", {"z": 1, "list": [5, {"in": 6}]})
    c.set_metadata(["top", "a", "b"], 2)
    c.set_metadata(["top", "z", "y"], None)
    absent = ["nothing", ["top", "nothing"], ["top", "a", "b", "c"]]
    absent += [["top", "list", 2], ["top", "list", "in"]]
    return (
        c.get_metadata("top"),
        c.get_metadata(["top", "list", -1, "in"]),
        (c.get_metadata("nothing", None), c.get_metadata(["top", "nothing"], 7)),
        [raised(lambda keys=keys: c.get_metadata(keys)) for keys in absent],
        raised(lambda: c.set_metadata([], 1)),
    )


def case_metadata_goes_with_its_task(c):
    c.set_metadata("described", "early")
    future = c.submit(inc, 1, key="described")
    seen = future.result(), c.get_metadata("described")
    del future
    return seen, until(lambda: c.get_metadata("described", None) is None)
