"""The settings of one requirement's test, and the outcomes that they give."""

from dataclasses import dataclass

import numpy as np

from distsafe.certify.goal import Requirement
from distsafe.certify.weighing import Quantity, Units, Weighed
from distsafe.estimators.outcomes import Outcomes


@dataclass(frozen=True)
class Design:
    """All fixed before any test episode is read."""

    centre: float
    """The quantity's mean on the search part."""
    cap: float | None = None
    """None for plain weights, which gives the paired outcome."""
    share: float = 0.0
    """The baseline as a share of the centre. Less adds noise but narrows the outcome's range."""
    ceiling: float = 1.0
    """For CVaR, the quantity is min(R, ceiling) / ceiling."""
    bet: float = 0.5

    def outcomes(
        self,
        requirement: Requirement,
        quantity: Quantity,
        candidate: Weighed,
        incumbent: Weighed | None,
        units: Units,
    ) -> tuple[Outcomes, np.ndarray]:
        """One per independent sample, with how far rounding can have moved the centred ones."""
        quantity = quantity.below(self.ceiling)
        found, allowance = self._value(candidate, quantity, self.centre)
        if requirement.is_gain and incumbent is None:
            found = found.less(quantity.totals)
        elif requirement.is_gain and incumbent is not None:
            # A lower bound on the incumbent's 1 - R is an upper bound on its value.
            theirs, their_allowance = self._value(incumbent, quantity.flipped(), 1 - self.centre)
            found, allowance = (found + theirs).less(1.0), allowance + their_allowance
        return units.pooled(found), units.means(allowance)

    def _value(
        self, weighed: Weighed, quantity: Quantity, centre: float
    ) -> tuple[Outcomes, np.ndarray]:
        found = weighed.outcomes(quantity, centre, self.cap, self.share)
        if not weighed.log.rounding:
            return found, np.zeros(weighed.log.episodes)
        return found, weighed.rounding_error * np.abs(found.centred - centre)
