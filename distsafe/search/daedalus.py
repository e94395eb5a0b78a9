"""The candidate search of Daedalus (Thomas et al., High Confidence Policy Improvement, 2015)."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import Field

from distsafe.bounds.sample import Moments
from distsafe.estimators.capped import Decisions, capped_outcomes
from distsafe.estimators.outcomes import trajectory_outcomes, weights_from
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import InProcess
from distsafe.policies.network import NetworkPolicy
from distsafe.search.basis import Basis
from distsafe.search.sampling import sampled
from distsafe.search.search import Candidate, Proposal, Search, SearchTask
from distsafe.seeds import stream

_STEPS = (0.125, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)
_CAP = 7.0
_INFLATION = 2.0
"""Of the predicted bound's width, since the search flatters the episodes that it sees."""
_SUBSPACE_DECISIONS = 20_000
_FIRST_SPREAD = 0.5


class Objective:
    """What Daedalus maximises on one log. Values and the floor are scaled into [0, 1]."""

    def __init__(
        self, log: Log, scale: ReturnScale, floor: float, test_episodes: int, delta: float
    ) -> None:
        self.log, self.floor, self.returns = log, floor, scale.returns(log)
        self.centre = float(self.returns.mean())
        self.confidence = -np.log(delta) / test_episodes
        self.decisions = None
        if log.probs is not None:
            floors = scale.floors(log)
            expected, logged = np.maximum(self.centre - floors, 0), np.array(log.probs, order="C")
            self.decisions = Decisions(
                logged, log.actions, floors, expected, log.offsets, self.returns
            )

    def __call__(self, logp: np.ndarray, probs: np.ndarray | None) -> float:
        """The predicted bound below the floor; from there up, 1 plus the weighted estimate."""
        weights = weights_from(self.log.per_episode(logp - self.log.logp))
        bound = self._predicted_bound(weights, probs)
        if bound < self.floor:
            return bound
        return float(1 + weights @ self.returns / max(weights.sum(), 1e-300))

    def _predicted_bound(self, weights: np.ndarray, probs: np.ndarray | None) -> float:
        if self.decisions is None or probs is None:
            found = trajectory_outcomes(weights, self.returns, self.centre)
        else:
            budget = (_CAP - 1) * self.centre
            found = capped_outcomes(np.array(probs, order="C"), self.decisions, 1.0, budget)
        values, noise = Moments.of(found.values), Moments.of(found.noise)
        luck = np.clip(noise.mean, -3 * noise.standard_error, 3 * noise.standard_error)
        width = np.sqrt(2 * self.confidence * values.variance)
        least_width = (self.centre - found.lowest) * self.confidence
        return float(values.mean - luck - _INFLATION * width - least_width)


@dataclass(frozen=True)
class CrossFit:
    """A change of the incumbent's readout, and how each fold's own change acts on that fold."""

    incumbent: NetworkPolicy
    change: np.ndarray
    validation: Log
    outputs: np.ndarray
    shifts: np.ndarray

    def candidate(self, step: float) -> Candidate:
        """Between 0 and 1, the geometric mixture of the incumbent and the policy found."""
        parameters = self.incumbent.parameters.copy()
        self.incumbent.architecture.layers(parameters)[-1] += step * self.change
        return Candidate(self.incumbent.with_parameters(parameters), partial(self._rehearse, step))

    def _rehearse(self, step: float) -> tuple[np.ndarray, np.ndarray | None]:
        outputs = self.outputs + step * self.shifts
        return self.incumbent.head.assess(outputs, self.validation.actions)


class Daedalus(Search):
    dimensions: int = Field(12, ge=2, le=256)
    """CMA-ES moves the readout along this many directions: those that change actions most."""
    evaluations: int = Field(160, ge=10, le=1_000_000)
    folds: int = Field(3, ge=2, le=20)
    most_decisions: int = Field(100_000, ge=1000)
    """Each evaluation reads a random sample of the episodes with about this many decisions."""

    def propose(self, task: SearchTask) -> Proposal:
        floor = float(task.scale.returns(task.log).mean())
        found = self.fit(task, floor, cross_validate=True)
        return Proposal([found.candidate(step) for step in _STEPS], found.validation)

    def fit(self, task: SearchTask, floor: float, cross_validate: bool) -> CrossFit:
        """Without cross-validation, the validation episodes are those that were searched."""
        fold, everything = task.folds(self.folds), np.ones(task.log.episodes, dtype=bool)
        held = [fold == number for number in np.unique(fold)] if cross_validate else []
        job = (self, replace(task, executor=InProcess(), history=None), floor)
        searched = [everything, *(~episodes for episodes in held)]
        change, *others = task.executor.map(_evolve, job, searched, "Evolving policies")
        logs = [task.log.take(episodes) for episodes in held] or [task.log]
        laid = [_laid(task.incumbent, log) for log in logs]
        shifts = [b.predict(c) for (b, _), c in zip(laid, others or [change], strict=True)]
        outputs = np.concatenate([outputs for _, outputs in laid])
        return CrossFit(
            task.incumbent, change, Log.concatenate(logs), outputs, np.concatenate(shifts)
        )


def _evolve(job: tuple[Daedalus, SearchTask, float], episodes: np.ndarray) -> np.ndarray:
    """The best change of the readout that CMA-ES finds on these episodes."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    settings, task, floor = job
    policy, rng = task.incumbent, stream(task.seed, "CMA-ES")
    log = sampled(task.log.take(episodes), settings.most_decisions, rng)
    directions = _directions(
        policy, sampled(log, _SUBSPACE_DECISIONS, rng), settings.dimensions, rng
    )
    objective = Objective(log, task.scale, floor, task.test_episodes, task.delta)
    basis, outputs = _laid(policy, log)

    def loss(point: np.ndarray) -> float:
        moved = outputs + basis.predict(directions @ point)
        return -objective(*policy.head.assess(moved, log.actions))

    # With its own `randn` and a seed of NaN, cma leaves NumPy's global generator alone.
    options = {"verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape)}
    best = np.zeros(settings.dimensions)
    lowest, spread = loss(best), _FIRST_SPREAD / settings.dimensions**0.5
    strategy = cma.CMAEvolutionStrategy(best.copy(), spread, options)
    while strategy.countevals < settings.evaluations and not strategy.stop():
        points = strategy.ask()
        losses = [loss(point) for point in points]
        strategy.tell(points, losses)
        if min(losses) < lowest:
            best, lowest = np.array(points[np.argmin(losses)]), min(losses)
    return directions @ best


def _laid(policy: NetworkPolicy, log: Log) -> tuple[Basis, np.ndarray]:
    features = policy.encoding.encode(log.observations)
    return Basis.of(policy, features), policy.forward(features, log.mask)


def _directions(
    policy: NetworkPolicy, log: Log, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Leading eigenvectors of the readout's Fisher information, along the last axis.

    Found by subspace iteration. A step of length 1 is a KL divergence of about 1/2 an episode.
    """
    basis, outputs = _laid(policy, log)
    score, shape = policy.head.score(outputs, log.actions), policy.architecture.shapes[-1]

    def fisher_times(vectors: np.ndarray) -> np.ndarray:
        moves = (np.einsum("ij,ij->i", basis.predict(v.reshape(shape)), score) for v in vectors.T)
        return np.stack([basis.project(score * move[:, None]).ravel() for move in moves], axis=1)

    vectors = rng.standard_normal((shape[0] * shape[1], count))
    for _ in range(2):
        vectors = np.linalg.qr(fisher_times(vectors))[0]
    information, rotation = np.linalg.eigh(vectors.T @ fisher_times(vectors) / log.episodes)
    acting = information > max(1e-5 * information.max(), 1e-9)
    scaled = vectors @ rotation[:, acting] / np.sqrt(information[acting])
    return np.pad(scaled, ((0, 0), (0, count - acting.sum()))).reshape(*shape, count)
