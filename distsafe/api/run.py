"""One experiment, which the same call resumes."""

import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from distsafe import progress, storage
from distsafe.cluster import jobs
from distsafe.cluster.claim import claimed
from distsafe.cluster.executors import needs_ray, pool_size
from distsafe.errors import InputError
from distsafe.parallel import InProcess


def run(
    algorithm: str,
    env: str | Path,
    out: str | Path,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run `algorithm` on `env`, and return what it writes to `out`/result.json.

    `settings` are the algorithm's own. After an interruption the same call goes on from the last
    step and ends in the same result, whatever `workers` and `address` are.
    """
    on_ray = needs_ray(workers, address)
    if "://" in str(out):
        raise InputError(f"A run cannot be kept at {out}. Give a folder on this machine.")
    job = jobs.Job(algorithm, str(env), jobs.checked_seed(seed), settings)
    described = {**asdict(job), "settings": job.checked_settings()}
    inputs = jobs.fingerprints({name: jobs.pack_input(name) for name in job.inputs()})
    folder = Path(out)
    with claimed(folder, {"command": "run", **described, "inputs": inputs}):
        if not (folder / "result.json").exists():
            (folder / "checkpoint").mkdir(exist_ok=True)
            clock = _Clock(folder / "clock.json")
            if on_ray:
                result = _on_ray(job, folder, workers, address, clock.step)
            else:
                result = _in_process(job, folder, clock.step)
            body = {**result, **described, "seconds": clock.seconds()}
            storage.write_json(folder / "result.json", "run", 1, body)
        return storage.read_json(folder / "result.json", "run", 1)


def _in_process(
    job: jobs.Job, folder: Path, on_step: Callable[[dict[str, float]], None]
) -> dict[str, Any]:
    experiment = jobs.resume(job, InProcess(), folder / "checkpoint")
    while not experiment.done:
        on_step(jobs.advance(experiment, folder / "checkpoint"))
    return jobs.conclude(experiment, folder)


def _on_ray(
    job: jobs.Job,
    folder: Path,
    workers: int | None,
    address: str | None,
    on_step: Callable[[dict[str, float]], None],
) -> dict[str, Any]:
    from distsafe.cluster.session import ray_session
    from distsafe.cluster.trainable import run_trainable

    with ray_session(workers, address):
        return run_trainable(job, folder, pool_size(workers, address), on_step)


class _Clock:
    """Counts a run's seconds across interruptions, and announces its steps."""

    def __init__(self, path: Path) -> None:
        self._path = path
        earlier = storage.read_json(path, "clock", 1)["seconds"] if path.exists() else 0.0
        self._start = time.monotonic() - earlier

    def seconds(self) -> float:
        return time.monotonic() - self._start

    def step(self, metrics: dict[str, float]) -> None:
        storage.write_json(self._path, "clock", 1, {"seconds": self.seconds()})
        shown = [f"{name.replace('_', ' ')} {value:,.6g}" for name, value in metrics.items()]
        progress.say(f"[{self.seconds():.0f} s] {', '.join(shown)}")
