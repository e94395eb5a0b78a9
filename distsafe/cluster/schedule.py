"""Which runs of a sweep come next, and what becomes of those that end or die."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from distsafe import progress
from distsafe.cluster.jobs import Job
from distsafe.cluster.space import Space
from distsafe.cluster.sweep_store import Checkpoint, Row, SweepStore
from distsafe.cluster.sweep_table import SETTING
from distsafe.errors import unknown_name

DEATHS = 4
FAILURES_ANNOUNCED = 5


@dataclass(frozen=True)
class Task:
    run: int
    job: Job
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True)
class Outcome:
    run: int
    status: str
    values: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    steps: int | None = None
    seconds: float | None = None
    node: str | None = None


class Schedule:
    """Starts from what the store holds. Runs that failed at an earlier start are tried again."""

    def __init__(self, space: Space, store: SweepStore, metric: str | None) -> None:
        self.space, self._store, self._metric = space, store, metric
        self._optuna = None
        if space.sweep.sampler == "optuna" and metric:
            from distsafe.cluster.adaptive import OptunaDraws

            self._optuna = OptunaDraws(space, store, metric)
        self._total = space.sweep.runs
        finished = bytearray(self._total)
        for rows in store.rows():
            for row in rows:
                if row["status"] != "failed":
                    finished[row["run"]] = True
                    self._learn(row)
        self.unfinished = finished.count(0)
        self._fresh = (run for run in range(self._total) if not finished[run])
        self._returned: deque[list[int]] = deque()
        self._out: dict[int, Job] = {}
        self._deaths: Counter[int] = Counter()
        self._failures = 0
        self._bar = progress.track(range(self.unfinished), "Runs", self.unfinished)

    def __enter__(self) -> "Schedule":
        next(self._bar, None)
        return self

    def __exit__(self, *error: object) -> None:
        deque(self._bar, maxlen=0)

    @property
    def waiting(self) -> int:
        return self.unfinished - len(self._out)

    def job(self, run: int) -> Job:
        draw = self._optuna.draw if self._optuna else self.space.random_draw
        return self.space.job(run, draw(run // len(self.space.seeds)))

    def take(self, most: int) -> list[Task]:
        runs = self._returned.popleft() if self._returned else list(islice(self._fresh, most))
        if len(runs) > most:
            self._returned.appendleft(runs[most:])
        tasks = [Task(run, self.job(run), self._store.checkpoint(run)) for run in runs[:most]]
        self._out.update({task.run: task.job for task in tasks})
        return tasks

    def save(self, run: int, checkpoint: Checkpoint) -> None:
        self._store.add_checkpoint(run, checkpoint)
        self._deaths.pop(run, None)

    def finish(self, outcomes: list[Outcome]) -> None:
        rows = [self._row(outcome) for outcome in outcomes]
        self._store.add_rows(rows)
        for row in rows:
            del self._out[row["run"]]
            self.unfinished -= 1
            self._learn(row)
            self._announce(row)

    def give_back(self, runs: list[int], death: str | None) -> None:
        """Requeue what a trial left undone. After a death it is halved, to single out a killer."""
        runs = [run for run in runs if run in self._out]
        if death and len(runs) == 1:
            self._deaths[runs[0]] += 1
            if self._deaths[runs[0]] == DEATHS:
                error = f"Its worker died {DEATHS} times: {death}"
                self.finish([Outcome(runs[0], "failed", error=error)])
                return
        for run in runs:
            del self._out[run]
        middle = len(runs) // 2 if death else 0
        self._returned.extend(part for part in (runs[:middle], runs[middle:]) if part)

    def _row(self, outcome: Outcome) -> Row:
        if outcome.status == "done" and self._metric:
            require_metric(self._metric, outcome.values)
        job, fields = self._out[outcome.run], dict(vars(outcome))
        given = self.space.given_settings(job)
        return {
            **fields.pop("values"),
            **{SETTING + name: value for name, value in given.items()},
            **fields,
            "point": outcome.run // len(self.space.seeds),
            "algorithm": job.algorithm,
            "env": job.env,
            "seed": job.seed,
        }

    def _learn(self, row: Row) -> None:
        if self._optuna:
            self._optuna.learn(row)

    def _announce(self, row: Row) -> None:
        next(self._bar, None)
        if row["status"] == "failed":
            self._failures += 1
            if self._failures <= FAILURES_ANNOUNCED:
                progress.say(f"Run {row['run']} failed: {row['error'].splitlines()[0]}")
        done = self._total - self.unfinished
        if 10 * done // self._total > 10 * (done - 1) // self._total:
            progress.say(f"{done:,} of {self._total:,} runs have ended.")


def require_metric(metric: str, values: dict[str, Any]) -> None:
    numbers = [name for name, value in values.items() if not isinstance(value, str)]
    if metric not in numbers:
        raise unknown_name("metric", metric, numbers)
