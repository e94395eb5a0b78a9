"""What the benchmarks share."""

import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which is the one that other processes disturbed least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(name: str, value: float, target: float | None = None, **details: object) -> dict:
    return {"name": name, "value": float(value), "target": target, **details}
