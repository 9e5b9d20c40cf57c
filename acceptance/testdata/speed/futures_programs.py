"""Tiny tasks through the futures interface."""

from distributed import as_completed

from speed.harness import program


def increment(x):
    return x + 1


def score(trial, rate):
    return trial * rate % 97


@program(small=150, large=3000)
def map_gather(client, n, seed, timed):
    with timed():
        futures = client.map(increment, range(seed, seed + n))
        return client.gather(futures)


@program(small=150, large=3000)
def submits(client, n, seed, timed):
    with timed():
        futures = [client.submit(score, seed + i, rate=3) for i in range(n)]
        return client.gather(futures)


@program(small=150, large=1000)
def completed(client, n, seed, timed):
    with timed():
        futures = client.map(increment, range(seed, seed + n))
        return sum(result for _, result in as_completed(futures, with_results=True))


@program(small=8, large=40, batching_bound=True)
def one_by_one(client, n, seed, timed):
    with timed():
        return [client.submit(increment, seed + i).result() for i in range(n)]


@program(small=3, large=15, batching_bound=True)
def generations(client, n, seed, timed):
    population = list(range(seed, seed + 16))
    with timed():
        for generation in range(n):
            scores = client.gather(client.map(score, population, rate=generation))
            population = [x + max(scores) for x in population]
        return population


@program(small=20, large=100, batching_bound=True)
def feedback(client, n, seed, timed):
    """Keep four tasks in flight, and submit another as each ends."""
    total, trials = 0, list(range(seed, seed + n))
    with timed():
        running = as_completed(
            [client.submit(increment, trials.pop()) for _ in range(4)]
        )
        for future in running:
            total += future.result()
            if trials:
                running.add(client.submit(increment, trials.pop()))
        return total
