"""Number the runs of a sweep.

A cell is one combination of algorithm, environment and grid values. A point is a cell with one
draw from the sampled space. A run is a point with one seed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from distsafe import progress
from distsafe.cluster.jobs import Job
from distsafe.cluster.sweep_file import Range, SweepFile
from distsafe.errors import InputError
from distsafe.seeds import stream

Check = Callable[[Job], dict[str, Any]]


class Space:
    def __init__(self, sweep: SweepFile, seed: int, check: Check) -> None:
        """`check` gives all of a job's settings as JSON values, or refuses them."""
        self.sweep, self.seed, self._check = sweep, seed, check
        self.seeds = (
            range(seed, seed + sweep.seeds) if isinstance(sweep.seeds, int) else sweep.seeds
        )
        self.cells = sweep.cells
        # Sorted, so that the order of keys in the file does not renumber the runs.
        self._algorithms = sorted(sweep.algorithm)
        self._grid = dict(sorted(sweep.grid.items()))
        self._lowest = {name: _landmarks(axis)[0] for name, axis in sweep.space.items()}
        self.defaults = {
            name: self._checked(self._job(cell, self._lowest, seed))
            for cell, name in enumerate(self._algorithms)
        }

    def job(self, run: int, drawn: dict[str, Any]) -> Job:
        point, repeat = divmod(run, len(self.seeds))
        return self._job(point % self.cells, drawn, self.seeds[repeat])

    def telling_jobs(self) -> Iterator[Job]:
        """For each algorithm and environment, its first job, and that with each axis's extremes."""
        axes = self._grid | {name: _landmarks(axis) for name, axis in self.sweep.space.items()}
        for cell in range(len(self._algorithms) * max(len(self.sweep.env), 1)):
            yield self._job(cell, self._lowest, self.seeds[0])
            for name, values in axes.items():
                numeric = all(isinstance(value, int | float) for value in values)
                for value in sorted({min(values), max(values)}) if numeric else values:
                    if value != values[0]:
                        yield self._job(cell, self._lowest | {name: value}, self.seeds[0])

    def is_whole(self, name: str) -> bool:
        return any(isinstance(settings[name], int) for settings in self.defaults.values())

    def random_draw(self, point: int) -> dict[str, Any]:
        """Every cell meets the same draws, so that cells can be compared."""
        sample = point // self.cells
        return {
            name: self._at(name, axis, stream(self.seed, f"sweep {name}", sample).random())
            for name, axis in self.sweep.space.items()
        }

    def given_settings(self, job: Job) -> dict[str, Any]:
        """The settings that the file names, as the algorithm reads them."""
        try:
            read = self._check(job)
        except InputError:  # Optuna may combine values that are only valid apart.
            read = job.settings
        return {name: read[name] for name in job.settings}

    def check_all(self) -> None:
        for cell in progress.track(range(self.cells), "Checking settings", self.cells):
            self._checked(self._job(cell, self._lowest, self.seed))
            for name, axis in self.sweep.space.items():
                for value in _landmarks(axis)[1:]:
                    self._checked(self._job(cell, {**self._lowest, name: value}, self.seed))
        if self.sweep.space and self.sweep.sampler == "random":
            for point in range(self.cells * self.sweep.samples):
                self._checked(self._job(point % self.cells, self.random_draw(point), self.seed))

    def _checked(self, job: Job) -> dict[str, Any]:
        try:
            return self._check(job)
        except InputError as error:
            raise InputError(f"In the sweep over {job.algorithm}: {error}") from None

    def _job(self, cell: int, drawn: dict[str, Any], seed: int) -> Job:
        values: list[Any] = []
        for axis in (
            self._algorithms,
            self.sweep.env or [str(self.sweep.log)],
            *self._grid.values(),
        ):
            cell, index = divmod(cell, len(axis))
            values.append(axis[index])
        algorithm, env, *grid = values
        settings = {**self.sweep.settings, **self.sweep.algorithm[algorithm]}
        return Job(
            algorithm, env, seed, settings | dict(zip(self._grid, grid, strict=True)) | drawn
        )

    def _at(self, name: str, axis: Range | list[Any], share: float) -> Any:
        if isinstance(axis, list):
            return axis[int(share * len(axis))]
        whole = self.is_whole(name)
        low, high = axis.low, axis.high + whole
        value = low * (high / low) ** share if axis.log else low + (high - low) * share
        return min(math.floor(value), int(axis.high)) if whole else value


def _landmarks(axis: Range | list[Any]) -> list[Any]:
    return axis if isinstance(axis, list) else [axis.low, axis.high]
