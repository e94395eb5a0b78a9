"""Every command and function on a small input, a usual one and one ten times larger.

A command's time includes starting Python. A function's is taken warm, and with two workers it
includes starting the actors but not Ray. Peak memory is the command's, whose work is the same.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import distsafe
from benchmarks.problems import Bandit
from benchmarks.timing import row, seconds
from distsafe.cluster.session import ray_session
from distsafe.seeds import stream

ROWS = (2_000, 50_000, 500_000)
REPEATS = 3
"""A function's first call at a size also pays for fresh memory, so the fastest call counts."""
ROWS_PER_EPISODE = 10
"""Jobs on an environment get this many times fewer episodes than the log has rows."""
WITH_WORKERS = ("improve", "evaluate", "collect", "check", "plan", "verify", "run")
# A child's ru_maxrss starts from its parent's, so it reports its own high-water mark.
COMMAND = """
import atexit, pathlib
from distsafe.cli.main import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1]))
main()
"""
Job = tuple[list[Any], dict[str, Any]]


def prepared(folder: Path, rows: int) -> dict[str, Job]:
    """Arguments for each function: a log with eight observations, and its improved policy."""
    log, result, rng = folder / f"{rows}.parquet", folder / str(rows), stream(0, "interfaces", rows)
    columns = Bandit.of_means(np.full(3, 1 / 3), 0.2 + 0.6 * np.eye(3)).columns(rows, rng)
    columns |= {f"obs_{number}": rng.normal(size=rows) for number in range(7)}
    pq.write_table(pa.table(columns | {"time": np.arange(rows)}), log)
    ranged, episodes = {"return_range": (0, 1)}, rows // ROWS_PER_EPISODE
    distsafe.improve(log, out=result, **ranged)
    return {
        "improve": ([log], {**ranged, "out": "result"}),
        "evaluate": ([log], {**ranged, "policy": "uniform"}),
        "predict": ([result, log], {"out": "predicted.parquet"}),
        "collect": (["transit-small"], {"episodes": episodes, "out": "log.parquet"}),
        "check": ([log], {}),
        "plan": ([log], ranged),
        "verify": ([result, log], {}),
        "export": ([result], {"out": "policy.onnx"}),
        "monitor": ([log], {**ranged, "level": 0.3}),
        "report": ([result], {"out": "report.html"}),
        "run": (["gradient"], {"env": "transit-small", "episodes": episodes, "out": "run"}),
    }


def afresh(work: Any, *arguments: Any) -> Any:
    """In an empty folder and with an empty ledger, so that nothing is resumed or refused."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, DISTSAFE_STATE=str(Path(folder, "state"))),
    ):
        return work(*arguments)


def as_command(name: str, job: Job) -> tuple[float, int]:
    """Seconds, and peak bytes."""
    words = list(job[0])
    for option, value in job[1].items():
        words += [f"--{option.replace('_', '-')}", *np.atleast_1d(value)]
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", COMMAND, name, *map(str, words)])
    elapsed = time.perf_counter() - start
    return elapsed, 1024 * int(output.rpartition(b" kB\nVmRSS")[0].split()[-1])


def as_function(name: str, job: Job, workers: dict) -> float:
    options = {k: Path(v).resolve() if k == "out" else v for k, v in job[1].items()}
    return seconds(partial(getattr(distsafe, name), *job[0], **options, **workers), 1)


def growth(name: str, figures: Any, unit: str, target: float) -> dict:
    """1 where the cost grows just as the job does, and more where it grows more slowly."""
    value = ROWS[2] / ROWS[1] * figures[1] / figures[2]
    title = f"{name}: the job's growth over that of its {unit}"
    return row(title, value, target, rows=ROWS, **{unit: list(figures)})


def measure() -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        sizes = [prepared(Path(folder), size) for size in ROWS]
        for name in sizes[0]:
            afresh(as_function, name, sizes[0][name], {})
            times, peaks = zip(*(afresh(as_command, name, s[name]) for s in sizes), strict=True)
            warm = [
                min(afresh(as_function, name, jobs[name], {}) for _ in range(REPEATS))
                for jobs in sizes
            ]
            rows += [
                growth(f"distsafe {name}", times, "seconds", 1.0),
                growth(f"distsafe {name}", peaks, "bytes", 1.0),
                # With no start-up in it, linear work scores 1 give or take noise and cache misses.
                growth(f"distsafe.{name}()", warm, "seconds", 0.8),
            ]
        with ray_session(workers=2):
            for name in WITH_WORKERS:
                spread = [afresh(as_function, name, jobs[name], {"workers": 2}) for jobs in sizes]
                rows.append(growth(f"distsafe.{name}(workers=2)", spread, "seconds", 1.0))
    return rows
