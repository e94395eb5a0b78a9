"""Which of a table's columns plays which role."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from distsafe import limits
from distsafe.errors import InputError, unknown_name
from distsafe.logs.options import LogOptions

PROBABILITY_ROLES = ("prob", "logp", "probs", "target_prob", "target_logp", "target_probs")
_ARRANGING = ("episode", "step", "time", "unit", "terminated", "truncated")
ROLES = (
    *_ARRANGING,
    *("obs", "action", "reward", "mask"),
    *PROBABILITY_ROLES,
)
PREFIXES = {"probs": "prob_", "target_probs": "target_prob_", "mask": "mask_", "action": "action_"}
"""Roles that may be spread over several columns."""

_ALIASES = {"terminated": "done", "episode": "episode_id", "mask": "action_mask"}
_KNOWN_BEFOREHAND = ("episode", "step", "time", "unit", "mask")
_NEVER_GLOBBED = re.compile(r"|unnamed:_\d+|__.*|distsafe_.*|(next|new)_obs.*|action_(prob|logp)")


def fold(name: str) -> str:
    """Names that differ only in letter case or in what parts their words are the same name."""
    return "_".join(name.casefold().replace(".", " ").split())


def has_meaning(name: str) -> bool:
    """Whether a column of this name is read without being asked for."""
    return fold(name) in ROLES or fold(name).startswith(("obs_", *PREFIXES.values()))


@dataclass(frozen=True)
class Columns:
    single: Mapping[str, str]
    """The column of each role that has one."""
    spread: Mapping[str, Mapping[str, str]]
    """The columns, by suffix, of each role that has several."""
    observations: Mapping[str, str]
    """The column of each observation."""
    extras: Mapping[str, str]
    time_was_named: bool = False
    """Whether the user gave the time its role, so that its name is no coincidence."""

    def of(self, *roles: str) -> list[str]:
        single = [self.single[role] for role in roles if role in self.single]
        spread = [name for role in roles for name in self.spread.get(role, {}).values()]
        return list(dict.fromkeys(single + spread))

    @property
    def names(self) -> list[str]:
        used = [*self.of(*ROLES), *self.observations.values(), *self.extras.values()]
        return list(dict.fromkeys(used))


def log_columns(names: Sequence[str], options: LogOptions) -> Columns:
    columns = _assign(_Header(names), options)
    for role in ("action", "reward"):
        if not columns.of(role):
            raise InputError(
                f"The log has no {role!r} column. Name it with --column {role}=NAME. "
                f"Its columns are {_listed(names)}."
            )
    return columns


def observation_columns(names: Sequence[str], options: LogOptions) -> Columns:
    """Only the observations and the mask."""
    header = _Header(names)
    needed = {r: n for r, n in options.columns.items() if r in ("obs", "mask") or header.find(n)}
    found = _assign(header, replace(options, columns=needed))
    single = {role: name for role, name in found.single.items() if role == "mask"}
    spread = {role: group for role, group in found.spread.items() if role == "mask"}
    return Columns(single, spread, found.observations, {})


def reward_columns(names: Sequence[str], options: LogOptions) -> Columns:
    """Only the rewards and what arranges them in episodes. A column of returns serves as one."""
    header = _Header(names)
    found = _single_roles(header, options.columns)
    single = {role: found[role] for role in (*_ARRANGING, "reward") if role in found}
    if "reward" not in single:
        lone = names[0] if len(names) == 1 and not found else None
        if not (name := header.find("return") or header.find("returns") or lone):
            raise InputError(
                "There is no 'reward' or 'return' column. Name it with --column reward=NAME. "
                f"The columns are {_listed(names)}."
            )
        single["reward"] = name
    return Columns(single, {}, {}, {}, _names_time(options))


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(fold(name), []).append(name)

    def find(self, name: str) -> str | None:
        found = self._spellings.get(fold(name), [])
        if len(found) > 1 and found.count(name) != 1:
            raise InputError(f"The columns {_listed(found)} have the same name. Keep one.")
        return name if name in found else next(iter(found), None)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise unknown_name("column", name, self.names)
        return found


def _assign(header: _Header, options: LogOptions) -> Columns:
    single = _single_roles(header, options.columns)
    extras = {name: header.require(name) for name in options.extras}
    asked = filter(None, (*extras.values(), *map(header.find, options.obs)))
    taken = {*single.values(), *(name for name in asked if not name[-1].isdecimal())}
    free = [name for name in header.names if name not in taken]
    spread: dict[str, dict[str, str]] = {}
    for role, prefix in PREFIXES.items():
        if role not in single and (group := _with_prefix(header, free, prefix)):
            # Beside numbered columns, only a distribution may name actions. The survey checks them.
            named = group if role.endswith("probs") else spread.get("probs", {})
            spread[role] = _in_order(group, named if role != "action" else ())
    listed = single.pop("obs", None)
    roles = Columns(single, spread, {}, extras, _names_time(options))
    if not options.need_observations:
        return roles
    observations = _observations(header, options.obs, listed, roles)
    limits.require_within(
        len(observations),
        limits.OBSERVATION_COLUMNS,
        "observation columns",
        "Pick some with --obs.",
    )
    return replace(roles, observations=observations)


def _names_time(options: LogOptions) -> bool:
    return "time" in map(fold, options.columns)


def _single_roles(header: _Header, mapping: Mapping[str, str]) -> dict[str, str]:
    single = {}
    for role, name in mapping.items():
        if fold(role) not in ROLES:
            raise unknown_name("column role", role, ROLES)
        single[fold(role)] = header.require(name) if name else ""
    mapped = set(single.values())
    for role, name in (*zip(ROLES, ROLES, strict=True), *_ALIASES.items()):
        if role not in single and (found := header.find(name)) and found not in mapped:
            single[role] = found
    return {role: name for role, name in single.items() if name}


def _with_prefix(header: _Header, names: Iterable[str], prefix: str) -> dict[str, str]:
    return {
        name.strip()[len(prefix) :]: header.require(name)
        for name in names
        if fold(name).startswith(prefix) and not _NEVER_GLOBBED.fullmatch(fold(name))
    }


def _in_order(group: dict[str, str], named: Collection[str]) -> dict[str, str]:
    """Numbered columns by number, then the `named` ones. Without a 0, names stay as they come."""
    numbered = sorted((s for s in group if s.removeprefix("-").isdecimal()), key=int)
    if "0" in numbered or len(numbered) == len(group):
        return {suffix: group[suffix] for suffix in (*numbered, *named) if suffix in group}
    return group


def _observations(
    header: _Header, patterns: Sequence[str], listed: str | None, roles: Columns
) -> dict[str, str]:
    """An observation that reveals the action or its outcome would let a policy cheat."""
    outcomes = set(roles.of(*(role for role in ROLES if role not in _KNOWN_BEFOREHAND)))
    reserved = {*roles.names, *(name for name in header.names if fold(name) in ROLES)} - {listed}
    free = [n for n in header.names if n not in reserved and not _NEVER_GLOBBED.fullmatch(fold(n))]
    chosen = {"obs": listed} if listed and not patterns else {}
    for pattern in patterns or ["obs_*"]:
        stem, _, entry = pattern.rpartition("_")
        if name := header.find(pattern):
            if name in outcomes:
                raise InputError(
                    f"The column {name!r} is not known before the action is chosen, so it cannot "
                    "be an observation. Leave it out of --obs."
                )
            chosen["obs" if name == listed else pattern] = name
        elif found := [name for name in free if fnmatchcase(fold(name), fold(pattern))]:
            chosen |= {
                "obs" if name == listed else name.strip(): header.require(name)
                for name in found
                if name not in chosen.values()
            }
        elif listed and stem == "obs" and (entry.isdecimal() or entry == "*"):
            chosen["obs"] = listed
        elif entry.isdecimal() and stem and (name := header.find(stem)) and name in free:
            chosen[stem] = name
        elif patterns:
            raise InputError(
                f"No observation column matches {pattern!r}. "
                f"The columns are {_listed(header.names)}."
            )
    return chosen


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:30]) + (", ..." if names[30:] else "")
