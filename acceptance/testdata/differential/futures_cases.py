from tools import inc, raised


def case_map_and_gather(c):
    return c.submit(sum, c.map(inc, range(100))).result()


def case_an_error_reaches_its_dependents(c):
    failed = c.submit(divmod, 1, 0)
    return raised(failed.result), raised(c.submit(inc, failed).result)
