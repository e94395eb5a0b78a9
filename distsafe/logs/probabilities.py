"""The logger's and the target's probabilities, checked against each other."""

from dataclasses import dataclass

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.actions import Actions
from distsafe.logs.cells import Cells
from distsafe.logs.columns import PROBABILITY_ROLES
from distsafe.logs.rounding import Digits

_ARITHMETIC_ERROR = 1e-5
_WORST_SUM_ERROR = 0.075
_IMPOSSIBLE = (
    "The logged action cannot have had probability 0. If that is rounding, log more digits."
)


@dataclass(frozen=True)
class Probabilities:
    logp: np.ndarray
    rounding: float
    distribution: np.ndarray | None = None


@dataclass(frozen=True)
class Choices:
    """What was chosen in each row, from what, and with what probability."""

    ROLES = ("action", "mask", *PROBABILITY_ROLES)

    actions: np.ndarray
    mask: np.ndarray | None
    logger: Probabilities
    target: Probabilities | None

    @property
    def rounding(self) -> float:
        # A renormalised target is a policy in itself, but 0.17 for each of six actions is not.
        if self.target is None or self.target.distribution is not None:
            return self.logger.rounding
        return max(self.logger.rounding, self.target.rounding)


@dataclass(frozen=True)
class _Account:
    """What one column, or one group of columns, says of the logged action."""

    name: str
    chosen: np.ndarray
    tolerance: np.ndarray | float
    result: Probabilities


def read_choices(cells: Cells, actions: Actions) -> Choices:
    positions, mask = actions.read(cells), None
    if "mask" in actions.places:
        mask = actions.read_mask(cells)
        allowed = mask[np.arange(len(cells)), positions]
        cells.require(allowed, cells.columns.of("action")[0], "The mask forbids that action.")
    logger, target = (_read(cells, actions, positions, mask, p) for p in ("", "target_"))
    return Choices(
        positions, mask, logger or Probabilities(np.full(len(cells), np.nan), 0.0), target
    )


def _read(
    cells: Cells, actions: Actions, positions: np.ndarray, mask: np.ndarray | None, prefix: str
) -> Probabilities | None:
    """`prefix` is empty for the logger and "target_" for the policy to be evaluated."""
    single, count = cells.columns.single, len(actions.space.labels)
    accounts = []
    if f"{prefix}logp" in single:
        accounts.append(_from_logp(cells, single[f"{prefix}logp"], count, bool(prefix)))
    if f"{prefix}prob" in single:
        accounts.append(_from_prob(cells, single[f"{prefix}prob"], count, bool(prefix)))
    accounts.sort(key=lambda account: account.result.rounding)
    if f"{prefix}probs" in actions.places:
        accounts.insert(0, _from_distribution(cells, actions, positions, mask, f"{prefix}probs"))
    if not accounts:
        return None
    best = accounts[0]
    for other in accounts[1:]:
        allowed = best.tolerance + other.tolerance + 10 * _ARITHMETIC_ERROR * best.chosen
        if (wrong := np.flatnonzero(np.abs(best.chosen - other.chosen) > allowed)).size:
            remedy = (
                f"That disagrees with {best.name!r}, by which the logged action had probability "
                f"{best.chosen[wrong[0]]:.6g}. Correct or drop the one that is wrong."
            )
            cells.refuse(int(wrong[0]), other.name, remedy)
    return best.result


def _from_prob(cells: Cells, name: str, actions: int, may_be_zero: bool) -> _Account:
    values = cells.numbers(name).astype(np.float64)
    role = "target_logp" if may_be_zero else "logp"
    remedy = f"If these are log-probabilities, say so with --column {role}={name}."
    cells.require(values >= 0, name, f"A probability cannot be negative. {remedy}")
    if not may_be_zero:
        cells.require(values > 0, name, _IMPOSSIBLE)
    if actions:
        remedy = "The probability of a discrete action is at most 1."
        cells.require(values <= 1 + _ARITHMETIC_ERROR, name, remedy)
        np.minimum(values, 1, out=values)
    digits = Digits(values)
    result = Probabilities(_log(values), digits.probability_rounding(actions))
    return _Account(name, values, digits.tolerance, result)


def _from_logp(cells: Cells, name: str, actions: int, may_be_zero: bool) -> _Account:
    logp = cells.numbers(name, minus_infinity=may_be_zero).astype(np.float64)
    if actions:
        remedy = "The log-probability of a discrete action is at most 0."
        cells.require(logp <= _ARITHMETIC_ERROR, name, remedy)
        np.minimum(logp, 0, out=logp)
    values = np.exp(np.minimum(logp, 600))
    digits = Digits(logp)
    # The logarithm may have been taken of a probability that was already rounded.
    before = Digits(values, error=2e-7)
    rounding = max(digits.logarithm_rounding(), before.probability_rounding(actions))
    return _Account(
        name, values, values * np.expm1(digits.tolerance), Probabilities(logp, rounding)
    )


def _from_distribution(
    cells: Cells, actions: Actions, positions: np.ndarray, mask: np.ndarray | None, role: str
) -> _Account:
    names = cells.columns.of(role)
    title = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    probs = actions.by_position(cells, role).astype(np.float64)
    remedy = "Probabilities lie between 0 and 1. Convert logits and log-probabilities first."
    if probs.min() < 0 or probs.max() > 1 + _ARITHMETIC_ERROR:
        actions.require(cells, role, (probs >= 0) & (probs <= 1 + _ARITHMETIC_ERROR), remedy)
    if mask is not None:
        remedy = "The mask forbids an action to which this gives a positive probability."
        actions.require(cells, role, mask | (probs == 0), remedy)
    digits, sums = Digits(probs), np.einsum("ij->i", probs)
    misses = np.abs(sums - 1)
    allowed = min(len(actions.places[role]) * digits.tolerance, _WORST_SUM_ERROR)
    if (wrong := np.flatnonzero(misses > allowed + _ARITHMETIC_ERROR)).size:
        raise InputError(
            f"The probabilities in {title!r} sum to {sums[wrong[0]]:.6g} in "
            f"{cells.place(wrong[0])}. Log every action's probability, so that they sum to 1."
        )
    chosen = probs[np.arange(len(probs)), positions]
    if role == "probs" and not chosen.all():
        possible = np.ones(probs.shape, bool)
        possible[np.arange(len(probs)), positions] = chosen > 0
        actions.require(cells, role, possible, _IMPOSSIBLE)
    missed = misses.max() > digits.half_unit
    rounding = digits.half_unit if missed else digits.probability_rounding(0)
    probs /= sums[:, None]
    result = Probabilities(_log(chosen / sums), rounding, probs)
    return _Account(title, chosen, digits.tolerance, result)


def _log(values: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(values)
