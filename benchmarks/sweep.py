"""What a sweep costs beside its runs, and what that implies for 1,000 cores."""

import pickle
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from ray import tune

import distsafe
from distsafe.cluster.dispatch import REPORTS_PER_SECOND
from distsafe.cluster.executors import open_executor
from distsafe.cluster.jobs import Job
from distsafe.cluster.schedule import Task
from distsafe.cluster.session import ray_session
from distsafe.cluster.trainable import ExperimentTrainable
from distsafe.cluster.tuning import run_quietly

CORES, PROJECTED_CORES = 2, 1_000
ALGORITHM, ENV = "safe-ucbvi", "inventory"
SHORT, SHORT_RUNS, PLAIN_RUNS = {"episodes": 5, "offline_episodes": 0}, 10_000, 200
LONG, LONG_RUNS = {"episodes": 10_000}, 60
POOL_ITEMS = 3_000


@dataclass
class Swept:
    table: pa.Table
    seconds: float
    driver_seconds: float
    memory: list[int]
    """The driver's resident bytes, ten times a second."""
    stored_bytes: int

    @property
    def run_seconds(self) -> float:
        return pc.sum(self.table["seconds"]).as_py()


def measure() -> list[dict]:
    with ray_session(CORES):
        plain_rate, driver_per_trial = _one_trial_per_run()
        short, long = _sweep(SHORT, SHORT_RUNS), _sweep(LONG, LONG_RUNS)
        driver_per_item = _driver_seconds_per_pool_item()
    rate = SHORT_RUNS / short.seconds
    early, peak = short.memory[len(short.memory) // 4], max(short.memory)
    driver_per_run = short.driver_seconds / SHORT_RUNS
    task_bytes = len(pickle.dumps(Task(0, Job(ALGORITHM, ENV, 0, SHORT))))
    short_run, long_run = short.run_seconds / SHORT_RUNS, long.run_seconds / LONG_RUNS

    def batched(run_seconds: float) -> float:
        """Driver seconds per run, with each report charged as much as a whole Tune trial."""
        runs_per_report = max(1, PROJECTED_CORES / REPORTS_PER_SECOND // run_seconds)
        return driver_per_run + driver_per_trial / runs_per_report

    return [
        {
            "name": "sweep: 10,000 short runs, throughput over one Tune trial per run",
            "value": rate / plain_rate,
            "target": 5,
            "runs_per_second": rate,
            "plain_runs_per_second": plain_rate,
        },
        {
            "name": "sweep: driver memory a quarter of the way through, over its peak",
            "value": early / peak,
            "target": 0.9,
            "early_megabytes": early / 1e6,
            "peak_megabytes": peak / 1e6,
        },
        {
            "name": "sweep: share of core time inside runs that take seconds",
            "value": long.run_seconds / (long.seconds * CORES),
            "target": 0.85,
            "seconds_per_run": long_run,
        },
        _projection("short runs in batches", short_run, batched(short_run))
        | {"bytes_per_run": task_bytes + short.stored_bytes / SHORT_RUNS},
        _projection("runs of seconds in batches", long_run, batched(long_run)),
        _projection("runs of seconds, a trial each", long_run, driver_per_run + driver_per_trial),
        _projection("pool items of 0.1 s", 0.1, driver_per_item),
    ]


def _projection(what: str, task_seconds: float, driver_seconds: float) -> dict:
    """Cores finish tasks side by side, and the one driver handles each in turn."""
    return {
        "name": f"projection to 1,000 cores: {what}, per second",
        "value": min(PROJECTED_CORES / task_seconds, 1 / driver_seconds),
        "target": None,
        "task_seconds": task_seconds,
        "driver_cpu_seconds_per_task": driver_seconds,
        "cores_that_saturate_the_driver": task_seconds / driver_seconds,
    }


def _sweep(settings: dict[str, Any], runs: int) -> Swept:
    """Timed from reading the file to writing the table, with the start of the actors."""
    memory, finished = [], threading.Event()

    def watch() -> None:
        while not finished.wait(0.1):
            memory.append(psutil.Process().memory_info().rss)

    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name, "sweep.yaml"), Path(name, "out")
        described = {"algorithm": ALGORITHM, "env": ENV, "settings": settings, "seeds": runs}
        file.write_text(yaml.safe_dump(described))
        threading.Thread(target=watch, daemon=True).start()
        began, used = time.perf_counter(), time.process_time()
        summary = distsafe.sweep(file, out)
        seconds, driver_seconds = time.perf_counter() - began, time.process_time() - used
        finished.set()
        assert (summary["trials"], summary["failed"]) == (runs, 0), summary
        stored = sum(part.stat().st_size for part in (out / "runs").iterdir())
        return Swept(
            pq.read_table(out / "results.parquet"), seconds, driver_seconds, memory, stored
        )


class _Reusable(ExperimentTrainable):
    def reset_config(self, new_config: dict[str, Any]) -> bool:
        vars(self).pop("experiment", None)
        return True


class _Stopwatch(tune.Callback):
    def __init__(self) -> None:
        self.ends: list[tuple[float, float]] = []

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.ends.append((time.perf_counter(), time.process_time()))


def _one_trial_per_run() -> tuple[float, float]:
    """Runs per second and driver seconds per run, at Tune's best: warm actors and no loggers."""
    seeds = tune.grid_search(list(range(PLAIN_RUNS)))
    config = {"algorithm": ALGORITHM, "env": ENV, "settings": SHORT, "seed": seeds}
    watch = _Stopwatch()
    run_quietly(_Reusable, 2 * CORES, config=config, reuse_actors=True, callbacks=[watch])
    assert len(watch.ends) == PLAIN_RUNS
    warm = watch.ends[PLAIN_RUNS // 2 :]
    (began, used), (ended, used_in_all), runs = warm[0], warm[-1], len(warm) - 1
    return runs / (ended - began), (used_in_all - used) / runs


def _driver_seconds_per_pool_item() -> float:
    with open_executor(CORES) as pool:
        pool.map(max, 0, range(CORES))
        used = time.process_time()
        pool.map(max, 0, range(POOL_ITEMS))
        return (time.process_time() - used) / POOL_ITEMS
