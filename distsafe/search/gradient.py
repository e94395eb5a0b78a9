"""The default search: one natural-gradient step of the policy's readout layer."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from distsafe.logs.log import Log
from distsafe.policies.network import NetworkPolicy
from distsafe.search.advantages import Critic, Episodes
from distsafe.search.basis import Basis, ridge
from distsafe.search.search import EPISODE_KLS, Candidate, Proposal, Search, SearchTask


class Gradient(Search):
    """Cross-fitted, so that every search episode both shapes the step and validates it."""

    folds: int = Field(4, ge=2, le=20)
    traces: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.0, 0.7, 0.9, 1.0), min_length=1
    )
    """How far advantages look ahead. The one that validates best is used."""
    penalties: tuple[Annotated[float, Field(gt=0)], ...] = Field((10, 100, 1e3, 1e4), min_length=1)
    """Ridge penalties, chosen in the same way."""
    judging_trace: float = Field(0.9, ge=0, le=1)
    """The trace of the advantages that judge them."""

    def propose(self, task: SearchTask) -> Proposal:
        policy, fold = task.incumbent, task.folds(self.folds)
        pieces = [_Piece(task, task.log.take(fold == number)) for number in np.unique(fold)]
        history = [] if task.history is None else [_Piece(task, task.history)]
        traces = self.traces if task.log.lengths.max() > 1 else self.traces[:1]
        directions, slopes, curvatures = [], 0.0, 1e-300
        for held in pieces:
            others = [piece for piece in pieces if piece is not held] + history
            critic = Critic.fit(others)
            directions.append(_directions(others, critic, traces, self.penalties))
            slope, curvature = held.judge(directions[-1], critic, self.judging_trace)
            slopes, curvatures = slopes + slope, curvatures + curvature

        best = int(np.argmax(slopes / np.sqrt(curvatures)))
        chosen = [options[best] for options in directions]
        outputs = np.concatenate([piece.outputs for piece in pieces])
        changes = np.concatenate([p.basis.predict(d) for p, d in zip(pieces, chosen, strict=True)])
        validation = Log.concatenate([piece.log for piece in pieces])
        # An episode's KL divergence is about half the curvature times the step squared.
        steps = np.sqrt(2 * EPISODE_KLS * validation.episodes / np.asarray(curvatures)[best])

        def rehearse(step: float) -> tuple[np.ndarray, np.ndarray | None]:
            return policy.head.assess(outputs + step * changes, validation.actions)

        direction = np.mean(chosen, axis=0)
        candidates = [Candidate(_moved(policy, s * direction), partial(rehearse, s)) for s in steps]
        penalty, trace = divmod(best, len(traces))
        details = {"trace": traces[trace], "penalty": self.penalties[penalty]}
        return Proposal(candidates, validation, details)


class _Piece(Episodes):
    """Episodes with the score of each logged action under the incumbent."""

    def __init__(self, task: SearchTask, log: Log) -> None:
        policy = task.incumbent
        features = policy.encoding.encode(log.observations)
        super().__init__(log, Basis.of(policy, features), task.scale.discount)
        self.outputs = policy.forward(features, log.mask)
        score = policy.head.score(self.outputs, log.actions)
        # Where another policy logged the action, weigh it as the incumbent would have taken it.
        log_ratio = policy.head.assess(self.outputs, log.actions)[0] - log.logp
        self.ratio = np.exp(np.minimum(log_ratio, 1.5))
        self.score = score.astype(np.float32)
        curvature = policy.head.curvature(score) * self.ratio[:, None]
        self.fisher = np.stack([self.basis.gram(column) for column in curvature.T])

    def slope(self, advantages: np.ndarray) -> np.ndarray:
        """The value's gradient in the readout, for each column of `advantages`."""
        weighted = (advantages * self.ratio[:, None]).astype(np.float32)
        return np.stack([self.basis.project(self.score * a[:, None]) for a in weighted.T], axis=2)

    def judge(
        self, directions: np.ndarray, critic: Critic, trace: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slope of the value and the curvature of the KL divergence along each direction."""
        slope = self.slope(critic.advantages(self, [trace]))[..., 0]
        moves = [np.einsum("ij,ij->i", self.basis.predict(d), self.score) for d in directions]
        return np.tensordot(directions, slope), np.square(moves, dtype=np.float64) @ self.ratio


def _directions(
    pieces: Sequence[_Piece], critic: Critic, traces: Sequence[float], penalties: Sequence[float]
) -> np.ndarray:
    """A change of the readout for each penalty and trace, solved for one output at a time."""
    fisher = np.sum([piece.fisher for piece in pieces], axis=0)
    slopes = np.sum([piece.slope(critic.advantages(piece, traces)) for piece in pieces], axis=0)
    solved = [
        np.stack([ridge(gram, slopes[:, k], penalty) for k, gram in enumerate(fisher)]).T
        for penalty in penalties
    ]
    return np.concatenate(solved)


def _moved(policy: NetworkPolicy, readout_change: np.ndarray) -> NetworkPolicy:
    parameters = policy.parameters.copy()
    policy.architecture.layers(parameters)[-1] += readout_change
    return policy.with_parameters(parameters)
