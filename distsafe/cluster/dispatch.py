"""Feed a sweep's schedule to Ray Tune, and its results back."""

import math
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from distsafe.cluster.batch import Batch, BatchTrainable, Parcel, Report
from distsafe.cluster.early_stopping import Races
from distsafe.cluster.executors import pool_size
from distsafe.cluster.schedule import Schedule
from distsafe.cluster.tuning import run_quietly
from distsafe.cluster.work import Work
from distsafe.errors import InputError

LARGEST_BATCH = 2_000
SHORTEST_REPORT_SECONDS = 0.25
REPORTS_PER_SECOND = 50  # From all trials together: more cores report less often each.
REPORTS_PER_BATCH = 20


def dispatch(schedule: Schedule, work: Work, workers: int | None, address: str | None) -> None:
    """Work until no run is unfinished, in a running Ray."""
    sweep = schedule.space.sweep
    if sweep.resources.gpus and not address and not ray.cluster_resources().get("GPU"):
        raise InputError("The sweep asks for a GPU, and this machine has none. Set gpus to 0.")
    cores = min(sweep.resources.cpus, pool_size(workers, address))
    # A trial with a pool reserves the pool's cores and none for itself, so it cannot deadlock.
    bundles: list[dict[str, float]] = [{"CPU": 1, "GPU": sweep.resources.gpus}]
    if cores > 1:
        bundles = [{}] + [{"CPU": 1.0}] * cores
    batches = _Batches(schedule, cores, workers, address)
    try:
        run_quietly(
            tune.with_parameters(BatchTrainable, work=work, cores=cores),
            pending=batches.most_trials,
            search_alg=batches,
            scheduler=Races(sweep.early_stopping, schedule) if sweep.early_stopping else None,
            callbacks=[_Recorder(schedule, batches)],
            num_samples=-1,
            resources_per_trial=tune.PlacementGroupFactory(bundles),
            reuse_actors=True,
        )
    except tune.TuneError as error:
        if isinstance(error.__context__, InputError | OSError):
            raise error.__context__ from None
        raise


class _Batches(Searcher):
    """Suggests batches of a few seconds' work, which hides what Tune spends on each trial."""

    def __init__(
        self, schedule: Schedule, cores: int, workers: int | None, address: str | None
    ) -> None:
        super().__init__()
        self._schedule, self._cores = schedule, cores
        self._workers, self._address = workers, address
        self.runs_of: dict[str, list[int]] = {}
        self.seconds_per_run = math.inf
        self._count_slots()

    def suggest(self, trial_id: str) -> Any:
        schedule, sweep = self._schedule, self._schedule.space.sweep
        if not schedule.unfinished:
            return Searcher.FINISHED
        if not schedule.waiting or len(self.runs_of) >= self.most_trials:
            return None
        self._count_slots()
        report_seconds = max(SHORTEST_REPORT_SECONDS, self._slots / REPORTS_PER_SECOND)
        seconds = REPORTS_PER_BATCH * report_seconds
        fair_share = schedule.waiting / self.most_trials / 2
        size = max(1, int(min(seconds / self.seconds_per_run, fair_share, LARGEST_BATCH)))
        stops_early = sweep.early_stopping is not None
        tasks = schedule.take(1 if stops_early or sweep.sampler == "optuna" else size)
        self.runs_of[trial_id] = [task.run for task in tasks]
        batch = Batch(tasks, seconds, report_seconds, sweep.checkpoint_seconds, stops_early)
        return {"batch": Parcel(batch)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The recorder hears of this too, together with the cause of an error."""

    def _count_slots(self) -> None:
        self._slots = max(1, pool_size(self._workers, self._address) // self._cores)
        # Trials that find no free core are what makes a cluster's autoscaler add nodes.
        may_grow = self._address is not None and self._workers is None
        self.most_trials = self._slots + (math.ceil(self._slots / 4) if may_grow else 0)


class _Recorder(tune.Callback):
    """Stores each report before its trial goes on."""

    def __init__(self, schedule: Schedule, batches: _Batches) -> None:
        self._schedule, self._batches = schedule, batches

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        report: Report = result["report"].empty()
        if report.outcomes:
            self._schedule.finish(report.outcomes)
            self._batches.seconds_per_run = result["time_this_iter_s"] / len(report.outcomes)
        if report.step and result["done"]:
            self._schedule.finish([report.step])
        elif report.checkpoint:
            self._schedule.save(*report.checkpoint)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._release(trial, None)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._release(trial, str(trial.get_pickled_error()))

    def _release(self, trial: Any, death: str | None) -> None:
        trial.config["batch"].empty()
        self._schedule.give_back(self._batches.runs_of.pop(trial.trial_id), death)
