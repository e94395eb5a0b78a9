"""Where a policy acts differently from the one before it. No reward is read."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from distsafe.certify.weighing import Weighed
from distsafe.logs.arrays import to_numpy
from distsafe.logs.log import Log
from distsafe.logs.observations import Observations
from distsafe.policies.heads import Gaussian
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy

MOST_DECISIONS = 20_000
_MOST_CELLS = 400_000
_ACTIONS_SHOWN = 12
_COLUMNS_TRIED, _COLUMNS_SHOWN = 256, 3
_GROUPS = 6
_SMALLEST_GROUP = 20
_LONGEST_TEXT = 80


def compare(log: Log, policy: Policy | None, rival: Policy | None = None) -> dict[str, Any] | None:
    """`policy`, or the log's target, against `rival` or the logger, on a sample of the log.

    Figures are mean probabilities, or mean actions where those are continuous.
    """
    wanted = min(MOST_DECISIONS, max(_MOST_CELLS // max(len(log.space.labels), 1), 500))
    sample = np.argsort(log.keys)[: max(1, wanted * log.episodes // max(log.decisions, 1))]
    log = log.take(sample)
    after = _conduct(policy, log) if policy else log.target_probs
    if after is None or not log.decisions:
        return None
    theirs = _conduct(rival, log) if rival else None
    exact = log.probs if theirs is None else theirs
    before = _taken(log) if exact is None else exact
    discrete = log.space.is_discrete
    names = [str(a)[:_LONGEST_TEXT] for a in log.space.labels] or [
        f"action_{entry}" for entry in range(log.space.dimensions)
    ]
    change = (after - before) / (1.0 if discrete else np.maximum(log.actions.std(axis=0), 1e-12))
    moved = np.round(np.abs(change.mean(axis=0)), 6)
    shown = np.sort(np.argsort(-moved, stable=True)[:_ACTIONS_SHOWN])

    def figures(rows: np.ndarray | slice, action: int) -> dict[str, Any]:
        old, new = (float(values[rows, action].mean()) for values in (before, after))
        return {"action": names[action], "before": old, "after": new}

    def described(groups: np.ndarray, labels: list[str]) -> Iterator[dict[str, Any]]:
        for number, label in enumerate(labels):
            if (rows := groups == number).sum() >= _SMALLEST_GROUP:
                shift = change[rows].mean(axis=0)
                action = int(np.argmax(shift if discrete else np.abs(shift)))
                yield {"where": label, "share": float(rows.mean()), **figures(rows, action)}

    scored = [(_explained(change, found[1]), *found) for found in _groupings(log.observations)]
    telling = sorted((s for s in scored if s[0] > 0), key=lambda s: -s[0])[:_COLUMNS_SHOWN]
    can_count = discrete and exact is not None
    return {
        "against": "logger" if theirs is None else "incumbent",
        "discrete": discrete,
        "exact": exact is not None,
        "decisions": log.decisions,
        "changed_share": float(np.abs(change).sum(axis=1).mean() / 2) if can_count else None,
        "action_count": len(names),
        "actions": [figures(slice(None), action) for action in shown],
        "columns": [
            {"column": name[:_LONGEST_TEXT], "groups": list(described(groups, labels))}
            for _, name, groups, labels in telling
        ],
    }


def _conduct(policy: Policy, log: Log) -> np.ndarray | None:
    if isinstance(policy, NetworkPolicy) and isinstance(policy.head, Gaussian):
        return policy.head.moments(policy.outputs(log.observations))[0]
    return Weighed.by(policy, log).probs


def _taken(log: Log) -> np.ndarray:
    if not log.space.is_discrete:
        return log.actions
    return (log.actions[:, None] == np.arange(len(log.space.labels))).astype(np.float64)


def _groupings(seen: Observations) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """For each column: its name, each row's group, and the groups' labels."""
    for name, text in list(seen.categories.items())[:_COLUMNS_TRIED]:
        codes, values = to_numpy(text.indices), text.dictionary.to_pylist()
        counts = np.bincount(codes, minlength=len(values))
        common = sorted(np.flatnonzero(counts), key=lambda v: (-counts[v], values[v]))[:_GROUPS]
        group = np.full(len(values), len(common))
        group[np.array(common, np.int64)] = np.arange(len(common))
        labels = [values[v][:_LONGEST_TEXT] or "(empty)" for v in common]
        yield name, group[codes], [*labels, "(any other)"]
    for name, numbers in zip(seen.names[:_COLUMNS_TRIED], seen.numbers.T, strict=False):
        distinct = np.unique(numbers)
        if len(distinct) <= _GROUPS:
            yield name, np.searchsorted(distinct, numbers), [f"{v:g}" for v in distinct]
            continue
        cuts = np.unique(np.quantile(numbers, [0.2, 0.4, 0.6, 0.8], method="lower"))
        between = [f"over {a:.4g}, up to {b:.4g}" for a, b in pairwise(cuts)]
        labels = [f"up to {cuts[0]:.4g}", *between, f"over {cuts[-1]:.4g}"]
        yield name, np.searchsorted(cuts, numbers), labels


def _explained(change: np.ndarray, groups: np.ndarray) -> float:
    """The variation of the change between groups, less twice what noise alone would give."""
    sizes, centred = np.bincount(groups), change - change.mean(axis=0)
    sums = (groups == np.arange(len(sizes))[:, None]) @ centred
    between = (np.square(sums).sum(axis=1) / np.maximum(sizes, 1)).sum()
    by_chance = (np.count_nonzero(sizes) - 1) * np.vdot(centred, centred) / len(change)
    return round(float(between - 2 * by_chance), 6) if sizes.max() < len(change) else 0.0
