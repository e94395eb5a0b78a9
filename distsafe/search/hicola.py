"""Hi-CoLA: bound many perturbed policies, fit a network to the bounds, and climb it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from distsafe.errors import InputError
from distsafe.limits import require_within
from distsafe.logs.log import Log
from distsafe.policies.network import NetworkPolicy
from distsafe.search.cloud import Cloud
from distsafe.search.search import EPISODE_KLS, Proposal, Search, SearchTask
from distsafe.search.surrogate import SURROGATE_FILE, Surrogate
from distsafe.seeds import stream

if TYPE_CHECKING:
    from distsafe.search.labelling import Labeller

_PER_TASK = 20
_MOST_DRAWS = 10
"""Times the number of candidates wanted."""
_FEWEST_CANDIDATES = 8
_KL_ROWS = 4000
_SURROGATE_INPUTS = 500_000_000


@dataclass(frozen=True)
class Climb:
    surrogate: Surrogate
    policies: list[NetworkPolicy]
    """Stopping points of the ascent. The last is at the KL limit, or at the top."""
    labeller: "Labeller"
    details: dict[str, float]


class HiCola(Search):
    candidates: int = Field(600, ge=_FEWEST_CANDIDATES, le=100_000)
    c_p: float | None = Field(None, gt=0)
    """Eq. 4's variance per unit of |weight|. Without it, the one that gives `perturbation_kl`."""
    perturbation_kl: float = Field(0.0125, gt=0)
    """Per episode."""
    beta_kl: float | None = Field(None, gt=0)
    """The KL limit per decision, of the ascent and the filter. Without it, 4 per episode."""
    filter_kl: float | None = Field(None, gt=0)
    """Another limit for the filter."""
    bound: Literal["betting", "cut"] = "betting"
    least_weight: float = Field(1.0, ge=0)
    """Smaller weights are perturbed as if they were this large. At 0, a weight at 0 never moves."""
    opposite_pairs: bool = True
    alpha: float = Field(5e-5, gt=0)
    """Eq. 5's rate."""
    device: Literal["cpu", "cuda"] = "cpu"

    def propose(self, task: SearchTask) -> Proposal:
        fitting, validation = task.holdout()
        climb = self.climb(task, fitting)
        files = {SURROGATE_FILE: climb.surrogate.save}
        return Proposal.of(climb.policies, validation, details=climb.details, files=files)

    def climb(self, task: SearchTask, log: Log) -> Climb:
        from distsafe.search.labelling import Labeller, label_members

        base, length = task.incumbent, log.decisions / log.episodes
        size = self.candidates * base.architecture.size
        require_within(
            size, _SURROGATE_INPUTS, "weights over all candidates", "Use fewer candidates."
        )
        kl_of, beta_kl = _kl_from(base, log, task.seed), self.beta_kl or 4 / length
        c_p = self.c_p or self._c_p_for(self.perturbation_kl / length, task, kl_of)
        cloud = self._cloud(task, c_p)
        numbers = self._filter(cloud, kl_of, self.filter_kl or beta_kl)
        labeller = Labeller.of(base, log, task.scale, self.bound, task.delta, self.device)
        tasks = [numbers[at : at + _PER_TASK] for at in range(0, len(numbers), _PER_TASK)]
        labels = task.executor.map(label_members, (labeller, cloud), tasks, "Bounding candidates")
        bounds = task.scale.low + task.scale.width * np.concatenate(labels)
        surrogate = Surrogate.fit(cloud, np.array(numbers), bounds, stream(task.seed, "surrogate"))
        stops = [*(kl for kl in EPISODE_KLS / length if kl < beta_kl), beta_kl]
        policies = list(map(base.with_parameters, self._ascend(surrogate, task, kl_of, stops)))
        details = {
            "c_p": c_p,
            "candidates_kept": len(numbers),
            "surrogate_held_out_error": surrogate.held_out_error,
            "label_standard_deviation": surrogate.label_spread,
        }
        return Climb(surrogate, policies, labeller, details)

    def _cloud(self, task: SearchTask, c_p: float) -> Cloud:
        centre = task.incumbent.parameters
        spread = np.sqrt(c_p * np.maximum(np.abs(centre), self.least_weight), dtype=np.float32)
        return Cloud(centre, spread, task.seed, self.opposite_pairs)

    def _c_p_for(self, kl: float, task: SearchTask, kl_of: Callable[[np.ndarray], float]) -> float:
        c_p = 1e-4
        for _ in range(3):
            cloud = self._cloud(task, c_p)
            found = sum(kl_of(cloud.parameters(2 * draw)) for draw in range(12)) / 12
            c_p *= float(np.clip(kl / max(found, 1e-12), 1e-3, 1e2))
        return c_p

    def _filter(
        self, cloud: Cloud, kl_of: Callable[[np.ndarray], float], limit: float
    ) -> list[int]:
        """The numbers of the first members within the KL limit."""
        kept: list[int] = []
        kls = []
        for number in range(_MOST_DRAWS * self.candidates):
            kls.append(kl_of(cloud.parameters(number)))
            kept += [number] * (kls[-1] <= limit)
            if len(kept) == self.candidates:
                break
        if len(kept) < _FEWEST_CANDIDATES:
            raise InputError(
                f"Only {len(kept)} of {len(kls)} perturbed policies were within the KL limit of "
                f"{limit:.3g}; their median was {np.median(kls):.3g}. Lower c_p or raise beta_kl."
            )
        return kept

    def _ascend(
        self,
        surrogate: Surrogate,
        task: SearchTask,
        kl_of: Callable[[np.ndarray], float],
        stops: list[float],
    ) -> Iterator[np.ndarray]:
        """Eq. 5, yielding the last parameters within each KL in `stops`.

        Updates are taken many at a time, as many as keep the gradient nearly unchanged.
        """
        parameters, reached, updates = surrogate.centre, 0.0, 1.0
        for stop in stops:
            for _ in range(200):
                shortfall = max(1 - task.scale.scaled(surrogate.predict(parameters)), 0)
                rate = updates * self.alpha * 2 * shortfall / task.scale.width
                moved = parameters + np.float32(rate) * surrogate.slope(parameters)
                kl = kl_of(moved)
                too_fast = kl**0.5 - reached**0.5 > 0.1 * stop**0.5
                if updates > 1 and (too_fast or surrogate.predict(moved) > task.scale.high):
                    updates /= 2
                    continue
                if kl > stop or surrogate.predict(moved) < surrogate.predict(parameters):
                    break
                parameters, reached, updates = moved, kl, min(updates * 2, 2.0**40)
            yield parameters


def _kl_from(base: NetworkPolicy, log: Log, seed: int) -> Callable[[np.ndarray], float]:
    """The KL divergence per decision from `base`, on a sample of the log."""
    rows = stream(seed, "KL rows").permutation(log.decisions)[:_KL_ROWS]
    features = base.encoding.encode(log.observations.take(rows))
    mask = None if log.mask is None else log.mask[rows]
    outputs = base.forward(features, mask)

    def kl_of(parameters: np.ndarray) -> float:
        return float(
            base.head.kl(outputs, base.with_parameters(parameters).forward(features, mask)).mean()
        )

    return kl_of
