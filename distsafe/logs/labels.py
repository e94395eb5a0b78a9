"""Puts actions, and the columns that stand for them, in one order."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs.actions import Actions, spelling_of, spread
from distsafe.logs.cells import Cells
from distsafe.logs.columns import fold
from distsafe.logs.log import ActionSpace, Label, Log
from distsafe.logs.options import LogOptions

PER_ACTION = ("probs", "target_probs", "mask")


def relabelled(log: Log, options: LogOptions) -> Log:
    """A log in memory, with the actions that the options ask for."""
    count = options.actions or 0
    first = options.space or ActionSpace.of_count(count if count > len(log.space.labels) else 0)
    require_same_kind(log.space, options.space)
    if log.space.labels[: len(first.labels)] == first.labels:
        return log
    own = [spelling_of(label) for label in log.space.labels]
    actions = arranged(log.space.labels, {"own": own}, first)
    places, count = actions.places["own"], len(actions.space.labels)
    matrices: dict[str, Any] = {
        role: spread(matrix, places, count)
        for role in PER_ACTION
        if (matrix := getattr(log, role)) is not None
    }
    return replace(log, space=actions.space, actions=places[log.actions], **matrices)


def mask_of(cells: Cells, options: LogOptions) -> np.ndarray | None:
    """The mask of a table without actions, with a column for each of the policy's."""
    entries = entries_of(cells, "mask")
    labels = options.space.labels if options.space else in_order(entries)
    own = [spelling_of(label) for label in labels]
    if are_positions(entries) and not are_integers(own) and len(entries) == len(own):
        entries = own
    entries = matched(entries, own)
    if not entries or not labels:
        return None
    if missing := set(own) - set(entries):
        raise InputError(f"The mask has no entry for the action {min(missing)!r}. Add one.")
    actions = arranged(entries, {"mask": entries}, ActionSpace(tuple(labels)))
    mask = actions.read_mask(cells)[:, : len(labels)]
    cells.require(mask.any(axis=1), cells.columns.of("mask")[0], "The mask allows no action.")
    return mask


def in_order(spellings: list[str]) -> Sequence[Label]:
    return sorted(map(int, spellings)) if are_integers(spellings) else sorted(spellings)


def matched(entries: list[str], labels: Collection[str]) -> list[str]:
    """Column suffixes, spelled as the actions that they name. None if they name none."""
    if are_positions(entries):
        return entries
    folded = {fold(label): label for label in labels}
    named = [entry if entry in labels else folded.get(fold(entry), entry) for entry in entries]
    return named if set(named).intersection(labels) else []


def arranged(
    own: Sequence[Label], entries: dict[str, list[str]], policy: ActionSpace | None
) -> Actions:
    """The space of the log's own actions, after those of the policy if there is one."""
    require_same_kind(ActionSpace(tuple(own)), policy)
    first = policy.labels if policy else ()
    known = {spelling_of(label) for label in first}
    labels = (*first, *(label for label in own if spelling_of(label) not in known))
    if first and len(labels) == len(first) + len(own):
        raise InputError(
            f"The policy's actions, such as {first[0]!r}, are not the log's, such as {own[0]!r}. "
            "Name the actions alike."
        )
    require_few(len(labels))
    place = {spelling_of(label): position for position, label in enumerate(labels)}
    places = {role: np.array([place[entry] for entry in named]) for role, named in entries.items()}
    return Actions(ActionSpace(labels), places)


def entries_of(cells: Cells, role: str) -> list[str]:
    if role in cells.columns.single:
        return [str(position) for position in range(cells.matrix(role).shape[1])]
    return [spelling_of(suffix) for suffix in cells.columns.spread.get(role, {})]


def are_positions(entries: list[str]) -> bool:
    return entries == [str(position) for position in range(len(entries))]


def are_integers(spellings: Collection[str]) -> bool:
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", spelling) for spelling in spellings)


def require_same_kind(space: ActionSpace, policy: ActionSpace | None) -> None:
    if policy and policy.dimensions != space.dimensions:
        own, other = (
            "discrete" if s.is_discrete else f"continuous, of width {s.dimensions}"
            for s in (space, policy)
        )
        raise InputError(
            f"The log's actions are {own}, and the policy's are {other}. Use another policy."
        )


def require_few(count: int) -> None:
    limits.require_within(count, limits.ACTIONS, "actions", "Group them into fewer.")
