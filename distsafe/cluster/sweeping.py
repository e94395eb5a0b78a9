"""A sweep from its checked file to its table and summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from distsafe import storage
from distsafe.cluster import jobs
from distsafe.cluster.claim import COMMAND, claimed
from distsafe.cluster.schedule import Schedule
from distsafe.cluster.shelf import Shelf, open_shelf
from distsafe.cluster.space import Space
from distsafe.cluster.sweep_file import SweepFile
from distsafe.cluster.sweep_store import SweepStore
from distsafe.cluster.sweep_table import best_points, build_table
from distsafe.cluster.work import EnvironmentWork, Work
from distsafe.errors import unknown_name
from distsafe.experiment import Experiment
from distsafe.parallel import InProcess

FAILURES_LISTED = 10


@dataclass(frozen=True)
class Place:
    out: str
    workers: int | None
    address: str | None


def sweep_environments(sweep: SweepFile, base: Path, seed: int, place: Place) -> dict[str, Any]:
    space = Space(sweep, seed, jobs.Job.checked_settings)
    space.check_all()
    paths = [str(path) for name in jobs.PATH_SETTINGS for path in sweep.values_of(name) if path]
    work = EnvironmentWork(base, sweep.env, paths)
    for job in space.telling_jobs():
        # Only an algorithm knows what suits an environment.
        _require_metrics(sweep, work.build(job, InProcess()))
    with claimed_shelf(space, place, jobs.fingerprints(work.inputs)) as shelf:
        table = run_all(space, work, shelf, place, sweep.metric)
        best = (
            best_points(table, sweep.metric, sweep.mode, len(space.seeds)) if sweep.metric else []
        )
        return write_summary(
            shelf, table, {"metric": sweep.metric, "mode": sweep.mode, "best": best}
        )


def _require_metrics(sweep: SweepFile, experiment: Experiment) -> None:
    stopping = sweep.early_stopping.metric if sweep.early_stopping else None
    for metric, kind in ((sweep.metric, "result_metrics"), (stopping, "step_metrics")):
        if metric and metric not in (known := getattr(experiment, kind, [metric])):
            raise unknown_name("metric", metric, known)


@contextmanager
def claimed_shelf(space: Space, place: Place, inputs: dict[str, str]) -> Iterator[Shelf]:
    """Everything that can change a run's result must be as it was when the shelf was first used."""
    harmless = {"resources", "checkpoint_seconds"}
    if space.sweep.sampler != "optuna":
        harmless |= {"metric", "mode"}
    command = {
        "command": "sweep",
        **space.sweep.model_dump(mode="json", exclude=harmless),
        "seed": space.seed,
        "defaults": space.defaults,
        "inputs": inputs,
    }
    with open_shelf(place.out) as shelf, claimed(shelf.folder, command):
        shelf.publish(shelf.folder / COMMAND)
        yield shelf


def run_all(space: Space, work: Work, shelf: Shelf, place: Place, metric: str | None) -> pa.Table:
    store = SweepStore(shelf)
    schedule = Schedule(space, store, metric)
    try:
        if schedule.unfinished:
            from distsafe.cluster.dispatch import dispatch
            from distsafe.cluster.session import ray_session

            with ray_session(place.workers, place.address), schedule:
                dispatch(schedule, work, place.workers, place.address)
    finally:
        table = build_table(store, metric)
        if len(table):
            with storage.replacing(shelf.folder / "results.parquet") as scratch:
                pq.write_table(table, scratch)
            shelf.publish(shelf.folder / "results.parquet")
    return table


def write_summary(shelf: Shelf, table: pa.Table, findings: dict[str, Any]) -> dict[str, Any]:
    failed = table.filter(pc.field("status") == "failed").select(["run", "error"])
    summary = {
        "kind": "sweep",
        "trials": len(table),
        "failed": len(failed),
        "stopped": len(table.filter(pc.field("status") == "stopped")),
        "failures": failed[:FAILURES_LISTED].to_pylist(),
        **findings,
    }
    storage.write_json(shelf.folder / "result.json", "sweep", 1, summary)
    shelf.publish(shelf.folder / "result.json")
    return storage.read_json(shelf.folder / "result.json", "sweep", 1)
