"""What a certificate is asked to say, as a list of things that must each be shown."""

import math
from dataclasses import dataclass
from typing import Literal

from distsafe.certify.weighing import Quantity
from distsafe.errors import InputError
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale


@dataclass(frozen=True)
class Condition:
    """The mean episode total of another logged column must not worsen by `tolerance` or more."""

    column: str
    low: float
    high: float
    tolerance: float = 0.0
    higher_is_better: bool = False

    def __post_init__(self) -> None:
        ReturnScale(self.low, self.high, column=self.column)
        if not 0 <= self.tolerance < self.high - self.low:
            raise InputError(
                f"The tolerance on {self.column!r} is {self.tolerance}. Give one of at least 0 "
                "and below the width of its range."
            )


@dataclass(frozen=True)
class Requirement:
    """A quantity in [0, 1] whose mean, or whose gain in mean, must be above `threshold`."""

    kind: Literal["gain", "cvar", "floor", "condition"]
    scale: ReturnScale
    threshold: float
    flipped: bool = False

    @property
    def is_gain(self) -> bool:
        return self.kind in ("gain", "condition")

    def quantity(self, log: Log) -> Quantity:
        quantity = Quantity(self.scale.returns(log), self.scale.floors(log))
        return quantity.flipped() if self.flipped else quantity


@dataclass(frozen=True)
class Goal:
    scale: ReturnScale
    margin: float = 0.0
    floor: float | None = None
    cvar: float | None = None
    """The share of worst episodes whose mean return is to rise, in place of the mean of all."""
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        width = self.scale.width
        if not -width <= self.margin < width or (self.margin < 0 and self.floor is None):
            raise InputError(
                f"The margin is {self.margin}. Give one from 0 up to the width of the return "
                f"range, {width:g}. A negative one needs a floor beside it."
            )
        if self.floor is not None and not self.scale.low <= self.floor < self.scale.high:
            raise InputError(f"The floor is {self.floor}. Give one inside the return range.")
        if self.cvar is not None and not 0 < self.cvar < 1:
            raise InputError(f"The CVaR level is {self.cvar}. Give a share such as 0.1.")

    def requirements(self) -> list[Requirement]:
        """The first is the one whose bound is reported. The others claim only their threshold."""
        scale = self.scale
        found = [Requirement("cvar" if self.cvar else "gain", scale, self.margin / scale.width)]
        if self.floor is not None:
            found.append(Requirement("floor", scale, scale.scaled(self.floor)))
        for c in self.conditions:
            own = ReturnScale(c.low, c.high, column=c.column)
            found.append(
                Requirement("condition", own, -c.tolerance / own.width, not c.higher_is_better)
            )
        return found


def check_delta(delta: float) -> None:
    if not (math.isfinite(delta) and 1e-12 <= delta <= 0.5):
        raise InputError(
            f"Delta is {delta}. It is the chance that a claim may be wrong: give a number above 0 "
            "and at most 0.5, such as 0.1 for 90% confidence."
        )
