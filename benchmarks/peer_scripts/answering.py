"""Runs a peer's tasks. Each task prepares a log in the peer's own form and returns the call.

A log has `reward`, `prob` and `target_prob` for each decision, each episode's `lengths`, the
highest return `high` (the lowest is 0), and the one-sided `delta`.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

_PATIENCE, _SLOW = 0.3, 10.0


def timed(call: Callable[[], object]) -> dict:
    """The fastest of the calls that fit into a fraction of a second after a first, to warm up.

    A first call that takes many seconds is not repeated.
    """
    times: list[float] = []
    spent = 0.0
    while not times or (spent - times[0] < _PATIENCE and times[0] < _SLOW):
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return {"value": value, "seconds": min(times)}


def by_episode(log: dict, *columns: np.ndarray) -> zip:
    cuts = np.cumsum(log["lengths"])[:-1]
    return zip(*(np.split(column, cuts) for column in columns), strict=True)


def answer(tasks: dict[str, Callable[[dict], Callable[[], object]]]) -> None:
    asked, answers = json.loads(Path("jobs.json").read_text()), []
    for task, file in asked["jobs"]:
        with np.load(file) as arrays:
            log = {name: a if a.ndim else a.item() for name, a in arrays.items()}
        call = tasks[task](log)
        answers.append(timed(call) if asked["timed"] else {"value": call()})
    Path("answers.json").write_text(json.dumps(answers, default=float))
