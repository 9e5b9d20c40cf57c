"""What a program of the benchmark is.

Each `*_programs.py` beside this file has some. A program is called with a Client,
a size, a seed and `timed`. It builds its input from the seed, so that its keys are
new, submits and collects within `with timed():`, and returns the answer. That must
be the same to the last bit on every scheduler.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path


@dataclass
class Program:
    run: Callable
    #: Work grows about in proportion to these sizes.
    small: int
    large: int
    #: It waits for results before it submits more, step after step, so that
    #: each step pays the 10 ms for which the Client batches its messages.
    batching_bound: bool = False


def program(**settings):
    return partial(Program, **settings)


def load_programs(**replacements):
    """Load each file as a script, whose functions reach the workers by value."""
    programs = {}
    for path in sorted(Path(__file__).parent.glob("*_programs.py")):
        script = {"__name__": "__main__"}
        exec(compile(path.read_text(), path, "exec"), script)
        script.update(replacements)
        family = path.stem.removesuffix("_programs")
        for name, value in script.items():
            if isinstance(value, Program):
                programs[f"{family}.{name}"] = value
    return programs
