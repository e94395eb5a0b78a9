"""Safe policy improvement with baseline bootstrapping (Laroche et al., 2019), for tabular logs."""

from dataclasses import replace

import numpy as np
import scipy.sparse
from pydantic import Field
from scipy.sparse.linalg import spsolve

from distsafe.errors import InputError
from distsafe.logs.log import Log
from distsafe.policies.cloning import clone
from distsafe.policies.encoding import TABLE_STATES, Encoding
from distsafe.policies.policy import logp_of
from distsafe_baselines.baseline import Baseline, Learned
from distsafe_baselines.transitions import Transitions

_MOST_ITERATIONS = 100


class Spibb(Baseline):
    least_visits: int = Field(20, ge=1)
    """A state and action seen fewer times keep the logger's probability."""

    def learn(self, log: Log, gamma: float, seed: int) -> Learned:
        states = _states(log)
        logged = clone(log, seed).probs(log.observations, log.mask)
        logger = np.zeros((states.max() + 1, logged.shape[1]))
        np.add.at(logger, states, logged if log.probs is None else log.probs)
        logger /= logger.sum(axis=1, keepdims=True)
        model = _Model(log, states, logger.shape)
        trusted = model.visits >= self.least_visits
        probs = _iterate(model, logger, trusted, gamma)[states]
        policy = clone(replace(log, probs=probs, logp=logp_of(probs, log.actions)), seed)
        # Exact for one state column. A network stands in where several columns name the state.
        agreement = np.minimum(policy.probs(log.observations, log.mask), probs).sum(axis=1).mean()
        return Learned(policy, {"agreement": float(agreement), "trusted_pairs": int(trusted.sum())})


class _Model:
    """The maximum-likelihood MDP. A pair that was never seen earns nothing and ends the episode."""

    def __init__(self, log: Log, states: np.ndarray, shape: tuple[int, ...]) -> None:
        steps, size = Transitions.of(log), shape[0] * shape[1]
        pairs, goes_on = states[steps.rows] * shape[1] + log.actions[steps.rows], ~steps.terminal
        visits = np.bincount(pairs, minlength=size)
        share = 1 / visits[pairs]
        self.visits = visits.reshape(shape)
        self.rewards = np.bincount(pairs, share * log.rewards[steps.rows], size)
        moves = (pairs[goes_on], states[steps.following[goes_on]])
        self.successors = scipy.sparse.csr_array((share[goes_on], moves), shape=(size, shape[0]))

    def action_values(self, policy: np.ndarray, gamma: float) -> np.ndarray:
        states, actions = policy.shape
        pairs = np.arange(policy.size)
        choices = scipy.sparse.csr_array((policy.ravel(), (pairs // actions, pairs)))
        system = scipy.sparse.eye_array(states) - gamma * choices @ self.successors
        values = spsolve(system.tocsc(), choices @ self.rewards)
        return (self.rewards + gamma * self.successors @ values).reshape(policy.shape)


def _iterate(model: _Model, logger: np.ndarray, trusted: np.ndarray, gamma: float) -> np.ndarray:
    """Policy iteration in which a state's best trusted action takes all trusted probability."""
    policy, free = logger, (logger * trusted).sum(axis=1)
    for _ in range(_MOST_ITERATIONS):
        best = np.where(trusted, model.action_values(policy, gamma), -np.inf).argmax(axis=1)
        improved = logger * ~trusted
        improved[np.arange(len(best)), best] += free
        if np.array_equal(improved, policy):
            break
        policy = improved
    return policy


def _states(log: Log) -> np.ndarray:
    if not log.space.is_discrete:
        raise InputError("SPIBB needs discrete actions. Use gradient or iql for continuous ones.")
    encoding = Encoding.fit(log.observations)
    states = None if encoding.numbers else encoding.encode(log.observations).index
    if states is None or states.max() >= TABLE_STATES:
        raise InputError(
            f"SPIBB needs a tabular log: whole numbers or text that name at most {TABLE_STATES:,} "
            "recurring states, which these observations do not. Pick the state's column with "
            "--obs, or use gradient."
        )
    return states
