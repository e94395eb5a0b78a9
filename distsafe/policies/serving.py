"""One decision of a deployed policy as JSON values, and many of those as a log."""

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.actions import spelling_of
from distsafe.logs.arrays import text_array
from distsafe.logs.columns import fold, has_meaning
from distsafe.logs.hashing import hash_column
from distsafe.logs.journal import TERMINATED, Row
from distsafe.logs.log import ActionSpace, Label, Log, offsets_of
from distsafe.logs.observations import Observations
from distsafe.policies.network import NetworkPolicy

Seen = dict[str, float | str]
_GAPS = ("None", "nan", "<NA>", "NaT")
_LARGEST = float(np.finfo(np.float32).max)


def flattened(observation: Any, policy: NetworkPolicy) -> Seen:
    """Numbers and texts by column. A list `x` gives x_0, x_1, ..., and a bare one is `obs`."""
    seen: Seen = {}
    named = observation if hasattr(observation, "items") else {"obs": observation}
    for name, value in named.items():
        if isinstance(value, str) or name in policy.encoding.categories:
            seen[name] = _category(value, policy.encoding.categories.get(name, []))
        elif np.ndim(value):
            seen |= {f"{name}_{k}": number(v, name) for k, v in enumerate(np.ravel(value))}
        else:
            seen[name] = number(value, name)
    for name in seen.keys() - set(policy.encoding.columns):
        if not fold(name).startswith("obs"):
            require_free(name)
    return seen


def _category(value: Any, known: Sequence[str]) -> str:
    """As a log's reader spells it: a gap is empty, a CSV cell is trimmed, and 1.0 is 1."""
    text = str(value)
    if not isinstance(value, str) and text in _GAPS:
        return ""
    others = [text.strip()] if isinstance(value, str) else [spelling_of(value), text.lower()]
    return next((spelling for spelling in (text, *others) if spelling in known), text)


def number(value: Any, name: str) -> float:
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not (isinstance(value, Real) and abs(float(value)) <= _LARGEST):
        raise InputError(f"{name!r} is {value!r:.60}. Give a finite number.")
    return float(value)


def require_free(name: str) -> None:
    if has_meaning(name):
        raise InputError(f"The log needs the column {name!r} for itself. Use another name.")


def choose(
    policy: NetworkPolicy, seen: Seen, allowed: Sequence[Label] | None, rng: np.random.Generator
) -> dict[str, Any]:
    """The drawn action (its position, if discrete), with all that the log keeps about the draw."""
    labels, mask = policy.space.labels, None
    if allowed is not None:
        wanted = set(allowed)
        if (
            not wanted
            or wanted - set(labels)
            or any(isinstance(a, bool | np.bool_) for a in wanted)
        ):
            raise InputError(
                f"The allowed actions are {allowed!r:.80}. List some of the policy's, by name: "
                f"{labels!r:.80}."
            )
        mask = np.array([[label in wanted for label in labels]])
    actions, logp, probs = policy.sample(_observations([seen]), rng, mask)
    drawn = {"action": actions, "logp": logp, "probs": probs, "mask": mask}
    return {"seen": seen, **{n: None if v is None else v[0].tolist() for n, v in drawn.items()}}


def log_of(rows: Sequence[Row], space: ActionSpace) -> Log:
    """Of rows that make up whole episodes."""
    choices = [json.loads(row.choice) for row in rows]
    extras = [json.loads(row.extras or "{}") for row in rows]
    starts = [at for at, row in enumerate(rows) if not at or row.episode != rows[at - 1].episode]
    firsts = [rows[at] for at in starts]
    ids = text_array([row.episode for row in firsts])
    units = [row.unit for row in firsts if row.unit is not None]
    masks, anything = [choice["mask"] for choice in choices], [True] * len(space.labels)
    return Log(
        offsets=offsets_of(np.diff([*starts, len(rows)])),
        space=space,
        observations=_observations([choice["seen"] for choice in choices]),
        actions=np.array([choice["action"] for choice in choices]),
        rewards=np.array([row.reward for row in rows]),
        logp=np.array([choice["logp"] for choice in choices]),
        keys=hash_column(ids),
        probs=np.array([choice["probs"] for choice in choices]) if space.is_discrete else None,
        mask=np.array([mask or anything for mask in masks]) if any(masks) else None,
        units=hash_column(text_array(units)) if units else None,
        start_times=np.array([row.time for row in firsts]),
        terminated=np.array([row.ending == TERMINATED for row in firsts]),
        extras={name: np.array([row[name] for row in extras]) for name in extras[0]},
        ids=ids,
    )


def _observations(rows: Sequence[Mapping[str, Any]]) -> Observations:
    texts = [name for name, value in rows[0].items() if isinstance(value, str)]
    names = tuple(name for name, value in rows[0].items() if not isinstance(value, str))
    numbers = np.array([[row[name] for name in names] for row in rows], np.float32)
    categories = {n: text_array([row[n] for row in rows]).dictionary_encode() for n in texts}
    return Observations(names, numbers, categories)
