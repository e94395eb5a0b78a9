"""A sweep over a fixed log: every run searches the search part, and one winner is tested."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from distsafe import progress, storage
from distsafe.api.improve import open_problem, search_named
from distsafe.certify import improvement
from distsafe.certify.certificate import describe_untested
from distsafe.certify.problem import Problem
from distsafe.certify.results import write_result
from distsafe.cluster.jobs import Job
from distsafe.cluster.schedule import Schedule
from distsafe.cluster.space import Space
from distsafe.cluster.sweep_file import SweepFile
from distsafe.cluster.sweep_store import SweepStore
from distsafe.cluster.sweep_table import build_table, point_of
from distsafe.cluster.sweeping import Place, claimed_shelf, run_all, write_summary
from distsafe.errors import InputError
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor, InProcess

SCORE = "score"
WINNER = "winner"
VERDICT = ("certified", "gain_lower_bound", "gain_estimate", "delta")


@dataclass(frozen=True)
class Searches:
    """All that a worker gets of the log. A problem holds no test episode."""

    problem: Problem

    def build(self, job: Job, executor: Executor) -> "_OneSearch":
        return _OneSearch(self.problem, job, executor)


@dataclass
class _OneSearch:
    """An experiment of one step, which therefore has nothing to checkpoint."""

    problem: Problem
    job: Job
    executor: Executor
    proposed: improvement.Proposed | None = None

    @property
    def done(self) -> bool:
        return self.proposed is not None

    def step(self) -> dict[str, float]:
        self.proposed = _propose(self.problem, self.job, self.executor)
        return {}

    def result(self) -> dict[str, Any]:
        assert self.proposed
        plan = self.proposed.plan
        gain = plan.gain * self.problem.goal.scale.width
        return {SCORE: plan.worth, "forecast_gain": gain, "chance_of_passing": plan.chance}

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...

    def write_outputs(self, folder: Path) -> None: ...


def sweep_log(sweep: SweepFile, base: Path, seed: int, place: Place) -> dict[str, Any]:
    space = Space(sweep, seed, _checked_settings)
    space.check_all()
    aim: Any = {name: value for name, value in sweep.improve if value is not None}
    aim |= {name: str(base / aim[name]) for name in ("incumbent", "propensities") if name in aim}
    with open_problem(str(base / str(sweep.log)), aim) as (source, problem, _):
        inputs = {
            "The log": problem.log_digest,
            "The incumbent": problem.incumbent.digest if problem.incumbent else "",
        }
        with claimed_shelf(space, place, inputs) as shelf:
            # A verdict is final: trying failed runs again could bring a second winner.
            if (shelf.folder / "result.json").exists():
                return storage.read_json(shelf.folder / "result.json", "sweep", 1)
            winner = None
            if reason := improvement.hopeless(problem):
                table = build_table(SweepStore(shelf), SCORE)
                result = improvement.Result(describe_untested(problem, reason))
            else:
                table = run_all(space, Searches(problem), shelf, place, SCORE)
                done = table.filter(pc.field("status") == "done")
                if not len(done):
                    raise InputError(f"Every search failed. The first: {table['error'][0]}")
                (row,) = done.sort_by([(SCORE, "descending"), ("run", "ascending")])[:1].to_pylist()
                winner = {**point_of(row), "seed": row["seed"], "value": row[SCORE]}
                result = _test(source, problem, Schedule(space, SweepStore(shelf), SCORE), row)
            reading = {name: aim.get(name) for name in ("columns", "obs", "actions")}
            certificate = {**result.certificate, "reading": reading}
            write_result(replace(result, certificate=certificate), shelf.folder / WINNER)
            for path in sorted((shelf.folder / WINNER).glob("[!.]*.*")):
                shelf.publish(path)
            verdict = {name: certificate[name] for name in VERDICT}
            findings = {"metric": SCORE, "winner": winner, **verdict, "certificate": certificate}
            return write_summary(shelf, table, findings)


def _test(
    source: LogSource, problem: Problem, schedule: Schedule, row: dict[str, Any]
) -> improvement.Result:
    """Searches are repeatable, so the winner's is done again here and no candidate is stored."""
    progress.say(f"Testing the winner, run {row['run']}.")
    proposed = _propose(problem, schedule.job(row["run"]), InProcess())
    return improvement.certify(source, problem, proposed, InProcess())


def _propose(problem: Problem, job: Job, executor: Executor) -> improvement.Proposed:
    search = search_named(job.algorithm, job.settings)
    return improvement.propose(problem, search, job.seed, executor)


def _checked_settings(job: Job) -> dict[str, Any]:
    return search_named(job.algorithm, job.settings).model_dump(mode="json")
