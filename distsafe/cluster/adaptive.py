"""Optuna's draws. Each cell has its own study, so nothing is optimised across the grid."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from distsafe.cluster.space import Space
from distsafe.cluster.sweep_file import Range
from distsafe.cluster.sweep_store import Row, SweepStore
from distsafe.seeds import subseed

RANDOM_FIRST = 8


class OptunaDraws:
    def __init__(self, space: Space, store: SweepStore, metric: str) -> None:
        """Draws of an earlier start are put back into the studies, and stay as they were."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._store, self._metric = space, store, metric
        self._distributions = {
            name: self._distribution(name, axis) for name, axis in space.sweep.space.items()
        }
        self._studies: dict[int, optuna.Study] = {}
        self._trials: dict[int, optuna.Trial] = {}
        self._values: dict[int, list[float | None]] = defaultdict(list)
        earlier = store.draws()
        self._start = len(earlier)
        for point, parameters in earlier.items():
            self._study(point).enqueue_trial(parameters)
            self._trials[point] = self._study(point).ask(self._distributions)

    def draw(self, point: int) -> dict[str, Any]:
        if point not in self._trials:
            self._trials[point] = self._study(point).ask(self._distributions)
            self._store.add_draw(point, self._trials[point].params)
        parameters = self._trials[point].params
        return {
            name: axis[parameters[name]] if isinstance(axis, list) else parameters[name]
            for name, axis in self._space.sweep.space.items()
        }

    def learn(self, row: Row) -> None:
        """A point's value is its mean over seeds. One that lacks any seed counts as pruned."""
        point = row["point"]
        self._values[point].append(row.get(self._metric) if row["status"] == "done" else None)
        if len(self._values[point]) < len(self._space.seeds):
            return
        values = [value for value in self._values.pop(point) if value is not None]
        if len(values) == len(self._space.seeds):
            self._study(point).tell(self._trials[point], fmean(values))
        else:
            self._study(point).tell(self._trials[point], state=TrialState.PRUNED)

    def _study(self, point: int) -> optuna.Study:
        cell = point % self._space.cells
        if cell not in self._studies:
            # A new seed at each start, or a resumed sweep would repeat its first draws.
            seed = subseed(self._space.seed, "optuna", cell, self._start)
            self._studies[cell] = optuna.create_study(
                sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_FIRST),
                direction="maximize" if self._space.sweep.mode == "max" else "minimize",
            )
        return self._studies[cell]

    def _distribution(self, name: str, axis: Range | list[Any]) -> BaseDistribution:
        if isinstance(axis, list):
            return CategoricalDistribution(range(len(axis)))
        if self._space.is_whole(name):
            return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
        return FloatDistribution(axis.low, axis.high, log=axis.log)
