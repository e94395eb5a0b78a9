"""The trial of a sweep: one long run, or many short ones in a row."""

import math
import tempfile
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray import tune

from distsafe.cluster import jobs
from distsafe.cluster.pool import ActorPool
from distsafe.cluster.schedule import Outcome, Task
from distsafe.cluster.sweep_store import Checkpoint
from distsafe.cluster.sweep_table import scalars
from distsafe.cluster.work import Work
from distsafe.errors import InputError
from distsafe.experiment import Experiment
from distsafe.parallel import InProcess, one_thread


class Parcel:
    """Tune copies and keeps every config and result. It neither copies a parcel nor, once that
    has been emptied, keeps its content."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __deepcopy__(self, memo: object) -> "Parcel":
        return self

    def __repr__(self) -> str:
        return "parcel"

    def empty(self) -> Any:
        content, self.content = self.content, None
        return content


@dataclass(frozen=True)
class Batch:
    tasks: list[Task]
    seconds: float
    """After this long, runs not yet begun go back to the schedule."""
    report_seconds: float
    checkpoint_seconds: float
    report_steps: bool


@dataclass
class Report:
    outcomes: list[Outcome] = field(default_factory=list)
    checkpoint: tuple[int, Checkpoint] | None = None
    step: Outcome | None = None
    """The run so far, with its last step's metrics, for early stopping to judge."""


class BatchTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], work: Any = None, cores: int = 1) -> None:
        self._work: Work = work
        self._pool = ActorPool(cores) if cores > 1 else None
        self._node = ray.util.get_node_ip_address()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._reports = self._work_through(new_config["batch"].empty())
        return True

    def step(self) -> dict[str, Any]:
        with one_thread():
            report, done = next(self._reports)
        return {"report": Parcel(report), "done": done}

    def cleanup(self) -> None:
        if self._pool:
            self._pool.close()

    def _work_through(self, batch: Batch) -> Iterator[tuple[Report, bool]]:
        began = reported = time.monotonic()
        outcomes: list[Outcome] = []
        for task in batch.tasks:
            started = time.monotonic()
            for report in self._run(task, batch):
                outcomes += report.outcomes
                now = time.monotonic()
                if report.outcomes and (task is batch.tasks[-1] or now - began > batch.seconds):
                    yield Report(outcomes), True
                    return
                # Report now if another run as long as this one would make it late.
                late = (now - reported) + (now - started) > batch.report_seconds
                if late or not report.outcomes:
                    yield Report(outcomes, report.checkpoint, report.step), False
                    outcomes, reported = [], time.monotonic()

    def _run(self, task: Task, batch: Batch) -> Iterator[Report]:
        """Reports on one run as it goes. The last holds its outcome."""
        steps, earlier = (
            (task.checkpoint.steps, task.checkpoint.seconds) if task.checkpoint else (0, 0)
        )
        saved = time.monotonic()
        began = saved - earlier

        def outcome(status: str, values: dict[str, Any], error: str | None = None) -> Outcome:
            seconds = time.monotonic() - began
            return Outcome(task.run, status, values, error, steps, seconds, self._node)

        try:
            experiment = self._work.build(task.job, self._pool or InProcess())
            if task.checkpoint:
                with tempfile.TemporaryDirectory() as folder:
                    jobs.unpack(task.checkpoint.packed, Path(folder))
                    experiment.load(Path(folder))
            while not experiment.done:
                metrics = experiment.step()
                steps += 1
                report = Report()
                if time.monotonic() - saved >= batch.checkpoint_seconds and not experiment.done:
                    packed = _pack(experiment)
                    saved = time.monotonic()
                    report.checkpoint = task.run, Checkpoint(steps, saved - began, packed)
                if batch.report_steps and not experiment.done:
                    report.step = outcome("stopped", _numbers(metrics))
                if report.checkpoint or report.step:
                    yield report
            result = {k: v for k, v in experiment.result().items() if k != "settings"}
            last = outcome("done", dict(scalars(result)))
        except InputError as error:
            last = outcome("failed", {}, str(error) or repr(error))
        except Exception as error:
            last = outcome("failed", {}, f"{error!r}\n{traceback.format_exc(-5)}")
        yield Report([last])


def _pack(experiment: Experiment) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        experiment.save(folder)
        return jobs.pack(folder.rglob("*"), folder)


def _numbers(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()}
