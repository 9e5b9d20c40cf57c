"""What a task says reaches the client in order, and before its result does."""

import contextlib
import io
import warnings

import distributed
from distributed import get_worker, wait
from gates import Gate
from load import burst, on, step
from tools import raised, until, workers


def messages(c, topic):
    return [message for _, message in c.get_events(topic)]


def case_events_come_before_the_result_or_the_error(c):
    def tell(turn):
        for i in range(20):
            get_worker().log_event("ahead", [turn, i])
        return 1 / (turn % 2)

    worker, counts = workers(c)[0], []
    burst(c, worker)
    for turn in range(6):
        wait(c.submit(step, tell, turn, **on(worker)))
        counts.append(len(messages(c, "ahead")))
    return counts, messages(c, "ahead") == sorted(messages(c, "ahead"))


def case_prints_come_before_the_result(c):
    async def say_async(word):
        distributed.print(word)

    seen = []
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for i, say in enumerate([distributed.print, say_async] * 3):
            c.submit(say, i).result()
            seen.append(printed.getvalue())
    return seen


def case_warnings_come_before_the_result(c):
    seen = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "mind")
        for message in ("mind the gap", ResourceWarning("mind the step")):
            c.submit(distributed.warn, message).result()
            seen.append([repr(warning.message) for warning in caught])
    return seen


def case_an_event_does_not_wait_for_its_task_to_end(c):
    def tell(gate):
        get_worker().log_event("meanwhile", {"raw": b"\xff", "n": [None, 1.5, 2**63]})
        gate.hold()

    gate = Gate()
    future = c.submit(tell, gate)
    until(lambda: messages(c, "meanwhile"))
    gate.open()
    (message,) = messages(c, "meanwhile")
    return message.pop("worker") in workers(c), sorted(message.items()), future.result()


def case_an_event_that_cannot_be_sent_is_the_tasks_error(c):
    return raised(c.submit(lambda: get_worker().log_event("odd", object())).result)


def case_a_failed_task_is_in_its_workers_log(c):
    worker = workers(c)[0]
    wait(c.submit(divmod, 1, 0, key="logged-failure", workers=[worker]))
    return [
        (level, "Compute Failed" in line, "ZeroDivisionError" in line)
        for level, line in c.get_worker_logs(workers=[worker])[worker]
        if "logged-failure" in line
    ]


def case_garbage_that_logs_as_it_is_collected(c):
    def litter():
        worker = get_worker()

        class Noisy:
            def __del__(self):
                worker.log_event("litter", "collected")

        for _ in range(500):
            cycle = [Noisy()]
            cycle.append(cycle)
            worker.log_event("litter", "made")
        return "done"

    return c.submit(litter).result()
