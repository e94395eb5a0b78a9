"""A flex-route line's fleet, demand and travel times."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from distsafe.settings import Settings


class Scenario(Settings):
    """Times are in minutes. The defaults are `transit-benchmark`."""

    fixed_stops: int = Field(5, ge=2, le=200)
    """One flexible stop lies between each two."""
    fixed_riders_per_hour: float = Field(9.6, ge=0, le=10_000)
    flexible_riders_per_hour: float = Field(7.5, ge=0, le=10_000)
    patience: int = Field(15, ge=1, le=240)
    cancellation: float = Field(0.2, ge=0, le=1)
    vehicles: int = Field(4, ge=1, le=200)
    capacity: int = Field(25, ge=1, le=10_000)
    headway: int = Field(12, ge=1, le=1440)
    direct_distribution: Literal["uniform", "normal"] = "uniform"
    direct_minutes: int = Field(5, ge=1, le=1440)
    direct_spread: float = Field(2, ge=0, le=1440)
    """The half-width of the uniform distribution, or the normal's standard deviation."""
    deviation_leg_minutes: int = Field(4, ge=1, le=1440)
    return_minutes: int = Field(15, ge=1, le=1440)
    episode_minutes: int = Field(120, ge=1, le=10_080)
    score_minutes: int = Field(3600, ge=1, le=100_000)

    @model_validator(mode="after")
    def _check_direct_times(self) -> Self:
        fits = self.direct_spread % 1 == 0 and self.direct_spread < self.direct_minutes
        if self.direct_distribution == "uniform" and not fits:
            raise ValueError("A uniform direct_spread must be whole and below direct_minutes")
        return self

    @property
    def most_riders(self) -> int:
        return self.capacity * math.ceil(self.episode_minutes / self.headway)


SCENARIOS = {
    "transit-small": Scenario.parse(
        {
            "fixed_stops": 3,
            "fixed_riders_per_hour": 18,
            "flexible_riders_per_hour": 10,
            "patience": 30,
            "cancellation": 0,
            "vehicles": 3,
            "direct_distribution": "normal",
            "direct_spread": 1,
            "return_minutes": 10,
        }
    ),
    "transit-benchmark": Scenario.parse({}),
    "transit-tight": Scenario.parse({"headway": 10, "deviation_leg_minutes": 5}),
}
