"""The sweep file: what it may say, checked before anything starts."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from distsafe.certify.goal import Condition
from distsafe.cluster.jobs import checked_seed
from distsafe.errors import InputError, unknown_name
from distsafe.limits import SWEEP_RUNS, WORKERS, require_within
from distsafe.settings import Settings, read_yaml

Mode = Literal["max", "min"]
LOWER_IS_BETTER = (
    "regret",
    "violations",
    "worst_deficit",
    "undercharged",
    "worse_than_predecessor",
    "worse_than_first",
    "below_floor",
)


class Range(Settings):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("A range needs low below high, and above 0 if it has log: true")
        return self


class Resources(Settings):
    cpus: int = Field(default=1, ge=1, le=WORKERS)
    gpus: float = Field(default=0, ge=0, le=1)

    @model_validator(mode="after")
    def _gpu_goes_with_one_core(self) -> Self:
        if self.gpus and self.cpus > 1:
            raise ValueError("A run with a GPU works in one process. Set cpus to 1")
        return self


class EarlyStopping(Settings):
    metric: str
    mode: Mode = "max"
    after_steps: int = Field(default=2, ge=1, le=10**6)
    keep_one_in: int = Field(default=3, ge=2)


class ImproveOptions(Settings):
    """How to read a log and what to certify. No run of a sweep can change these."""

    return_range: tuple[float, float] | None = None
    min_reward: float | None = None
    discount: float | None = None
    columns: dict[str, str] | None = None
    obs: list[str] | str | None = None
    actions: int | None = None
    propensities: str | None = None
    delta: float | None = None
    margin: float | None = None
    floor: float | None = None
    cvar: float | None = None
    conditions: list[Condition] | None = None
    incumbent: str | None = None


class SweepFile(Settings):
    algorithm: dict[str, dict[str, Any]] = Field(min_length=1)
    env: list[str] = Field(default_factory=list)
    log: str | None = None
    improve: ImproveOptions = ImproveOptions()
    seeds: int | list[int] = 1
    settings: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    space: dict[str, Range | list[Any]] = Field(default_factory=dict)
    samples: int = Field(default=1, ge=1)
    sampler: Literal["random", "optuna"] = "random"
    metric: str | None = None
    mode: Mode = "max"
    early_stopping: EarlyStopping | None = None
    resources: Resources = Resources()
    checkpoint_seconds: float = Field(default=60, ge=0)

    @classmethod
    def read(cls, path: Path) -> Self:
        values = {key: value for key, value in read_yaml(path).items() if value is not None}
        sweep = cls.parse(_with_sections_checked(_with_modes(values)))
        sweep._require_one_source()
        sweep._require_sound_axes()
        require_within(sweep.runs, SWEEP_RUNS, "runs in the sweep", "Sample the grid, or split it.")
        return sweep

    @property
    def cells(self) -> int:
        """The number of combinations of algorithm, environment and grid values."""
        grid = math.prod(map(len, self.grid.values()))
        return len(self.algorithm) * max(len(self.env), 1) * grid

    @property
    def runs(self) -> int:
        seeds = self.seeds if isinstance(self.seeds, int) else len(self.seeds)
        return self.cells * self.samples * seeds

    def values_of(self, name: str) -> list[Any]:
        """Every value that the file lists for a setting."""
        fixed = [
            place[name] for place in (self.settings, *self.algorithm.values()) if name in place
        ]
        sampled = self.space.get(name)
        return [*fixed, *self.grid.get(name, []), *(sampled if isinstance(sampled, list) else [])]

    @field_validator("env", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return _distinct("env", value)

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [checked_seed(seed) for seed in _distinct("seeds", value)]
        if not str(value).isdecimal() or int(value) < 1:
            raise ValueError("Give how many seeds, at least 1, or a list of them")
        return value

    @field_validator("algorithm", mode="before")
    @classmethod
    def _with_own_settings(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: settings or {} for name, settings in value.items()}
        return {str(name): {} for name in _distinct("algorithm", value)}

    def _require_one_source(self) -> None:
        if bool(self.env) == bool(self.log):
            raise InputError("A sweep needs either 'env' or 'log'. Give exactly one of them.")
        if self.env and "improve" in self.model_fields_set:
            raise InputError("'improve' belongs to a sweep over a log. Use 'settings' instead.")
        for key in ("metric", "mode", "early_stopping"):
            if self.log and key in self.model_fields_set:
                raise InputError(
                    f"A sweep over a log takes no {key!r}: it compares finished searches by "
                    "their predicted bound. Remove it."
                )
        if self.sampler == "optuna" and self.env and not self.metric:
            raise InputError("Optuna needs a 'metric' to optimise. Name one, such as policy.mean.")

    def _require_sound_axes(self) -> None:
        if "delta" in self.space or (self.log and self.values_of("delta")):
            place = "under 'improve'" if self.log else "under 'settings', or list some under 'grid'"
            raise InputError(
                f"'delta' is a promise, and no sweep may choose it. Give one value {place}."
            )
        if self.space and "samples" not in self.model_fields_set:
            raise InputError("The sweep has a 'space' but no 'samples'. Say how many to draw.")
        if not self.space and (self.samples > 1 or self.sampler == "optuna"):
            raise InputError("'samples' and 'sampler' need a 'space' to draw from. Add one.")
        own = {name for settings in self.algorithm.values() for name in settings}
        fixed = own | set(self.settings)
        if twice := (fixed & {*self.grid, *self.space}) | (set(self.grid) & set(self.space)):
            raise InputError(
                f"The setting {min(twice)!r} is given twice. Keep it under only one of "
                "'settings', 'grid' and 'space'."
            )


SECTIONS: dict[str, type[Settings]] = {
    "resources": Resources,
    "early_stopping": EarlyStopping,
    "improve": ImproveOptions,
}


def _with_modes(values: dict[str, Any]) -> dict[str, Any]:
    """A metric's direction where the file gives none: as elsewhere in it, or else by its name."""
    filled, metric, rule = dict(values), values.get("metric"), values.get("early_stopping")
    shared = None
    if isinstance(rule, Mapping):
        if rule.get("metric") == metric:
            shared = values.get("mode") or rule.get("mode")
        filled["early_stopping"] = {"mode": shared or _usual_mode(rule.get("metric")), **rule}
    if metric:
        filled.setdefault("mode", shared or _usual_mode(metric))
    return filled


def _usual_mode(metric: Any) -> Mode:
    return "min" if metric in LOWER_IS_BETTER else "max"


def _with_sections_checked(values: dict[str, Any]) -> dict[str, Any]:
    """Parse nested sections one by one, so that their mistakes too get the nearest valid name."""
    checked = dict(values)
    for key, section in SECTIONS.items():
        if isinstance(values.get(key), Mapping):
            checked[key] = _parse_section(section, key, values[key])
    for key, choices in (("sampler", ["random", "optuna"]), ("mode", ["max", "min"])):
        if key in values and values[key] not in choices:
            raise unknown_name(key, str(values[key]), choices)
    if isinstance(values.get("grid"), Mapping):
        checked["grid"] = {name: _distinct(name, axis) for name, axis in values["grid"].items()}
    if isinstance(values.get("space"), Mapping):
        checked["space"] = {
            name: _parse_section(Range, name, axis)
            if isinstance(axis, Mapping)
            else _distinct(name, axis)
            for name, axis in values["space"].items()
        }
    return checked


def _parse_section(section: type[Settings], name: str, values: Mapping[str, Any]) -> Settings:
    try:
        return section.parse(values)
    except InputError as error:
        raise InputError(f"Under {name!r}: {error}") from None


def _distinct(name: str, value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        raise InputError(f"{name!r} needs a list such as [1, 2]. A range belongs under 'space'.")
    values = value if isinstance(value, list) else [value]
    if not values or value is None:
        raise InputError(f"The list for {name!r} is empty. Give at least one value.")
    if len(set(map(repr, values))) < len(values):
        raise InputError(
            f"The list for {name!r} holds a value twice: {values!r:.200}. Remove one, and write "
            "decimals with a point."
        )
    return values
