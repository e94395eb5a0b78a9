"""Behaviour cloning from the logged probabilities, which say far more than the actions do."""

from dataclasses import replace
from functools import partial

import numpy as np

from distsafe.logs.log import Log
from distsafe.parallel import one_thread
from distsafe.policies.architecture import Architecture, Slope
from distsafe.policies.encoding import Encoding, Features
from distsafe.policies.heads import Categorical, Gaussian, Head
from distsafe.policies.network import NetworkPolicy, masked
from distsafe.policies.policy import Policy
from distsafe.seeds import stream

HIDDEN = (32,)
_BATCH_ROWS = 256
_RAREST = 1e-7


def clone(log: Log, seed: int) -> NetworkPolicy:
    """A network, or a table where observations are states, that acts as the logger did."""
    encoding = Encoding.fit(log.observations)
    head: Head = Categorical()
    if not log.space.is_discrete:
        spread = np.maximum(log.actions.std(axis=0), 1e-6)
        head = Gaussian(tuple(log.actions.mean(axis=0).tolist()), tuple(spread.tolist()))
    outputs = len(log.space.labels) or 2 * log.space.dimensions
    architecture = Architecture(encoding.width, () if encoding.is_table else HIDDEN, outputs)
    parameters = architecture.initial(stream(seed, "initial network"))
    blank = NetworkPolicy(log.space, encoding, architecture, head, parameters, log.mask is not None)
    return imitate(blank, log, seed)


def as_network(policy: Policy, log: Log, seed: int) -> NetworkPolicy:
    """The policy itself if a search can move it, else its clone on the log's observations."""
    if isinstance(policy, NetworkPolicy) and policy.space == log.space and policy.encoding.width:
        return replace(policy, needs_mask=log.mask is not None)
    logp, probs = policy.on_log(log)
    return clone(replace(log, logp=logp, probs=probs), seed)


def imitate(start: NetworkPolicy, log: Log, seed: int, iterations: int = 3000) -> NetworkPolicy:
    """`start`, refitted to the log's probabilities, or to its actions where those are NaN."""
    if start.encoding.is_table and not start.architecture.hidden and log.space.is_discrete:
        return start.with_parameters(_table(start.encoding.encode(log.observations), log).ravel())
    if _mismatch(start, log) < 1e-9:
        return start
    features, rng = start.encoding.encode(log.observations), stream(seed, "cloning")

    def batch() -> tuple[np.ndarray, Slope]:
        rows = rng.integers(log.decisions, size=_BATCH_ROWS)
        inputs = features.distinct[rows if features.index is None else features.index[rows]]
        return inputs, partial(_kl_slope, start.head, log, rows)

    # Logged probabilities are exact, whereas actions are noisy and easily memorised.
    penalty = (10.0 if np.isnan(log.logp[0]) else 0.01) / log.decisions
    steps = min(iterations, max(log.decisions // 2, 600))
    with one_thread():
        fitted = start.architecture.fit(start.parameters, batch, steps, 0.02, penalty)
    return start.with_parameters(fitted)


def _mismatch(policy: NetworkPolicy, log: Log) -> float:
    logp, probs = policy.on_log(log)
    differences = logp - log.logp if probs is None or log.probs is None else probs - log.probs
    return float(np.abs(differences).max())


def _table(features: Features, log: Log) -> np.ndarray:
    """Logits that give each state its mean logged distribution, and unseen states the overall."""
    assert features.index is not None
    shape = (len(features.distinct), len(log.space.labels))
    totals = np.zeros(shape)
    if log.probs is not None:
        np.add.at(totals, features.index, log.probs)
    else:
        counts = np.zeros(shape)
        np.add.at(counts, (features.index, log.actions), 1)
        # The harmonic mean over the times an action was taken estimates its mean probability.
        np.add.at(totals, (features.index, log.actions), np.exp(-log.logp))
        seen, visits = counts > 0, counts.sum(axis=1, keepdims=True)
        probs = counts / visits if np.isnan(totals).any() else counts / np.maximum(totals, 1)
        likely_unseen = ~seen * (counts.sum(axis=0) + 0.1)
        rest = np.maximum(1 - probs.sum(axis=1, keepdims=True), 0)
        totals = visits * (probs + rest * _normalised(likely_unseen))
    overall = np.log(_normalised(totals.sum(axis=0)) + _RAREST)
    logits = np.log(_normalised(totals) + _RAREST) - overall
    return np.vstack([features.distinct.T @ logits, overall])


def _normalised(totals: np.ndarray) -> np.ndarray:
    return totals / np.maximum(totals.sum(axis=-1, keepdims=True), 1e-300)


def _kl_slope(head: Head, log: Log, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The gradient in the outputs of the mean KL divergence from the logger on these rows."""
    outputs = masked(outputs, None if log.mask is None else log.mask[rows])
    if log.probs is not None:
        return (head.probs(outputs) - log.probs[rows]) / len(rows)
    # With r the ratio of probabilities, r - 1 - ln r estimates the KL and is flat at a match.
    log_ratio = head.assess(outputs, log.actions[rows])[0] - log.logp[rows]
    ratio = np.where(np.isnan(log_ratio), 0, np.exp(np.minimum(log_ratio, 3.0)))
    return (ratio - 1)[:, None] * head.score(outputs, log.actions[rows]).clip(-30, 30) / len(rows)
