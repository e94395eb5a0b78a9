"""What a user's model returned, as checked probabilities or a density."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.actions import spelling_of
from distsafe.logs.log import Label
from distsafe.policies.adapters import NO_DENSITY, as_array, is_instance
from distsafe.policies.heads import Categorical
from distsafe.policies.network import masked

_SUM_ERROR = 1e-4
_DECLARE = (
    "If it returns something else, say so with distsafe.ForeignPolicy(model, outputs=...): "
    "'logits', 'actions' or 'gaussian'."
)


def is_density(answer: Any, outputs: str) -> bool:
    if is_instance(answer, "torch.distributions", "Distribution"):
        return not answer.support.is_discrete
    return outputs == "gaussian"


def probabilities(
    answer: Any, outputs: str, labels: Sequence[Label], rows: int, mask: np.ndarray | None
) -> np.ndarray:
    """A distribution for each row, over the actions that the mask allows."""
    if is_instance(answer, "torch.distributions", "Categorical"):
        answer, outputs = answer.logits, "logits"
    elif outputs == "actions":
        answer = _one_hot(as_array(answer), labels, rows)
    values = _matrix(answer, rows)
    expected = len(labels) or (values.shape[1] if mask is None else mask.shape[1])
    if values.shape[1] != expected:
        raise InputError(
            f"The policy returned {values.shape[1]} values a row, for {expected} actions. List its "
            "actions, in the order of its outputs, in distsafe.ForeignPolicy(model, actions=...)."
        )
    if outputs == "logits":
        _require((values < np.inf).all(axis=1), values, "A logit is a number or minus infinity.")
        logits = masked(values, mask)
    else:
        valid = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= _SUM_ERROR)
        _require(valid, values, f"Probabilities are at least 0 and sum to 1. {_DECLARE}")
        with np.errstate(divide="ignore"):
            logits = masked(np.log(values), mask)
    _require((logits > -np.inf).any(axis=1), values, "That leaves no action that the mask allows.")
    return Categorical().probs(logits)


def density(answer: Any, rows: int) -> Any:
    """A torch distribution with one vector of actions for each row."""
    import torch
    from torch import distributions

    if not isinstance(answer, distributions.Distribution):
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError("With outputs='gaussian', return (means, standard deviations).")
        means, spreads = (as_array(part).astype(np.float64) for part in answer)
        spreads = _matrix(np.broadcast_to(spreads, means.shape).reshape(len(means), -1), rows)
        means = means.reshape(spreads.shape)
        _require(
            np.isfinite(means + spreads).all(axis=1), means + spreads, "Return finite numbers."
        )
        _require((spreads > 0).all(axis=1), spreads, f"Those are its deviations. {NO_DENSITY}")
        answer = distributions.Normal(torch.tensor(means), torch.tensor(spreads))
    shape = (*answer.batch_shape, *answer.event_shape)
    if answer.batch_shape[:1] != (rows,) or len(shape) > 2:
        raise InputError(
            f"The policy returned a distribution of shape {shape} for {rows} rows. Return one "
            "action, or one vector of actions, for each row."
        )
    return answer


def width_of(distribution: Any) -> int:
    return (*distribution.batch_shape, *distribution.event_shape, 1)[1]


def log_density(distribution: Any, actions: np.ndarray) -> np.ndarray:
    """Minus infinity outside the distribution's support."""
    import torch

    with torch.random.fork_rng(devices=[]):
        inside = distribution.sample()
    values = torch.tensor(actions).to(inside).reshape(inside.shape)
    possible = _in_support(distribution, values).reshape(len(actions), -1).all(dim=1)
    values[~possible] = inside[~possible]
    logp = as_array(distribution.log_prob(values)).reshape(len(actions), -1).sum(axis=1)
    logp = np.where(as_array(possible), logp, -np.inf)
    _require(logp < np.inf, logp[:, None], "That is its log-density, which must be a number.")
    return logp


def _in_support(distribution: Any, values: Any) -> Any:
    """A transformed distribution declares only the range of its last transform."""
    while is_instance(distribution, "torch.distributions", "Independent"):
        distribution = distribution.base_dist
    if not is_instance(distribution, "torch.distributions", "TransformedDistribution"):
        return distribution.support.check(values)
    for transform in reversed(distribution.transforms):
        values = transform.inv(values)
    finite = values.isfinite().reshape(len(values), -1).all(dim=1)
    return finite & _in_support(distribution.base_dist, values).reshape(len(values), -1).all(dim=1)


def _one_hot(chosen: np.ndarray, labels: Sequence[Label], rows: int) -> np.ndarray:
    if chosen.shape not in ((rows,), (rows, 1)):
        raise InputError(f"The policy returned shape {chosen.shape}. Return {rows} actions.")
    places = {spelling_of(label): place for place, label in enumerate(labels)}
    distinct, index = np.unique(chosen.ravel(), return_inverse=True)
    found = np.array([places.get(spelling_of(action), -1) for action in distinct.tolist()])[index]
    remedy = "That is not one of the log's actions. List all in ForeignPolicy(model, actions=...)."
    _require(found >= 0, chosen.reshape(rows, 1), remedy)
    return found[:, None] == np.arange(len(labels))


def _matrix(answer: Any, rows: int) -> np.ndarray:
    try:
        values = as_array(answer).astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        values = np.empty(())
    if values.ndim != 2 or len(values) != rows:
        raise InputError(
            f"For {rows} rows the policy returned a {type(answer).__name__} of shape "
            f"{values.shape}. It must return a row of probabilities for each. {_DECLARE}"
        )
    return values


def _require(valid: np.ndarray | np.bool_, values: np.ndarray, remedy: str) -> None:
    if not valid.all():
        shown = np.array2string(values[valid.argmin()], precision=4, threshold=8)
        raise InputError(f"For one observation the policy returned {shown}. {remedy}")
