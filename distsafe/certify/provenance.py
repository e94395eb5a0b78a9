"""A policy remembers the episodes that it was searched on, so that they never vouch for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from distsafe.certify import fingerprints
from distsafe.certify.additive import summed
from distsafe.certify.fingerprints import Sketch
from distsafe.errors import InputError
from distsafe.logs.arrays import is_among
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.foreign import ForeignPolicy
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy


@dataclass(frozen=True)
class Searched:
    episodes: Sketch
    """With every key and origin of one search."""
    log: Sketch
    """Of the whole log that they came from."""

    @property
    def is_distinctive(self) -> bool:
        """Whether each episode can be recognised under another id."""
        return bool(self.episodes.origins.counts.max() == 1)


@dataclass(frozen=True)
class KnownPolicy:
    policy: Policy
    searches: Sequence[Searched] = ()

    @classmethod
    def of(cls, policy: Policy, attached: Mapping[str, np.ndarray]) -> "KnownPolicy":
        """From the arrays that `attachments` stored with it."""
        searches: list[Searched] = []
        while f"{(prefix := f'searched.{len(searches)}.')}keys" in attached:
            sketches = (Sketch.from_arrays(attached, name) for name in (prefix, f"{prefix}log."))
            searches.append(Searched(*sketches))
        return cls(policy, searches)

    def attachments(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for number, search in enumerate(self.searches):
            prefix = f"searched.{number}."
            arrays |= search.episodes.arrays(prefix) | search.log.arrays(f"{prefix}log.")
        return arrays

    @property
    def digest(self) -> str:
        """For a built-in rule such as the uniform policy, only its kind."""
        policy = self.policy
        if isinstance(policy, NetworkPolicy | ForeignPolicy):
            return policy.digest()
        return type(policy).__name__

    @property
    def columns(self) -> list[str]:
        return self.policy.encoding.columns if isinstance(self.policy, NetworkPolicy) else []


@dataclass(frozen=True)
class Familiar:
    """The episodes of a log that a policy was searched on."""

    keys: Sequence[np.ndarray] = ()
    origins: Sequence[np.ndarray] = ()
    columns: Sequence[str] = ()

    @classmethod
    def find(cls, known: KnownPolicy | None, source: LogSource, executor: Executor) -> "Familiar":
        if known is None or not known.searches:
            return cls()
        sketch = partial(Sketch.of, columns=known.columns)
        found = summed(sketch, source, executor, "Recognising episodes")
        keys, origins = [], []
        for search in known.searches:
            searched = search.episodes
            same_ids = searched.keeps_ids_in(found)
            # Only what was known before the first action may decide, or the rest would be biased.
            recognised = search.is_distinctive and searched.origins.recurs_in(found.origins)
            keys += [searched.keys] * same_ids
            origins += [searched.origins.hashes] * recognised
            if not (same_ids or recognised) and (
                searched.overlaps(found) or search.log.resembles(found)
            ):
                raise InputError(
                    "This log holds episodes that the policy was searched on, under other ids or "
                    "row numbers, so they cannot be left out. Use the log as it was, or a new one."
                )
        return cls(keys, origins, known.columns)

    def mask(self, log: Log) -> np.ndarray:
        """True for each familiar episode, and for the rest of its unit."""
        familiar = np.zeros(log.episodes, dtype=bool)
        if self.keys:
            familiar |= is_among(log.keys, np.concatenate(self.keys))
        if self.origins:
            familiar |= is_among(
                fingerprints.origins(log, self.columns), np.concatenate(self.origins)
            )
        if log.units is not None and familiar.any():
            return is_among(log.units, log.units[familiar])
        return familiar
