"""A policy remembers the episodes that it was searched on, so that they never vouch for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from distsafe.certify import fingerprints
from distsafe.certify.additive import Additive, summed
from distsafe.certify.fingerprints import Sketch
from distsafe.errors import InputError
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.foreign import ForeignPolicy
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy


@dataclass(frozen=True)
class Searched:
    sketch: Sketch
    """Of every episode of one search."""
    log_tally: int
    """`fingerprints.tally` of the whole log that they came from."""


@dataclass(frozen=True)
class KnownPolicy:
    policy: Policy
    searches: Sequence[Searched] = ()

    @classmethod
    def of(cls, policy: Policy, attached: Mapping[str, np.ndarray]) -> "KnownPolicy":
        """From the arrays that `attachments` stored with it."""
        searches: list[Searched] = []
        while f"{(prefix := f'searched.{len(searches)}.')}tally" in attached:
            sketch = Sketch(*(attached[prefix + field.name] for field in fields(Sketch)))
            searches.append(Searched(sketch, int(attached[prefix + "tally"][0])))
        return cls(policy, searches)

    def attachments(self) -> dict[str, np.ndarray]:
        return {
            f"searched.{number}.{name}": array
            for number, search in enumerate(self.searches)
            for name, array in [
                *vars(search.sketch).items(),
                ("tally", np.array([search.log_tally], dtype=np.uint64)),
            ]
        }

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
    contents: Sequence[np.ndarray] = ()
    columns: Sequence[str] = ()

    @classmethod
    def find(cls, known: KnownPolicy | None, source: LogSource, executor: Executor) -> "Familiar":
        if known is None or not known.searches:
            return cls()
        found = summed(
            partial(_Identity.of, known.columns), source, executor, "Recognising episodes"
        )
        keys, contents = [], []
        for search in known.searches:
            sketch = search.sketch
            same_ids = sketch.shares_ids_with(found.sketch)
            same_log = found.tally % 2**64 == search.log_tally
            if same_ids:
                keys.append(sketch.keys)
            if not (same_log or sketch.shares_contents_with(found.sketch)):
                continue
            # Leaving out contents that also occur by chance would select on the reward.
            if sketch.counts.max() == 1:
                contents.append(sketch.contents)
            elif not same_ids:
                raise InputError(
                    "This log holds episodes that the policy was searched on, under other ids or "
                    "row numbers, so they cannot be left out. Use the log as it was, or a new one."
                )
        return cls(keys, contents, known.columns)

    def mask(self, log: Log) -> np.ndarray:
        """True for each familiar episode, and for the rest of its unit."""
        familiar = np.zeros(log.episodes, dtype=bool)
        if self.keys:
            familiar |= np.isin(log.keys, np.concatenate(self.keys))
        if self.contents:
            familiar |= np.isin(
                fingerprints.contents(log, self.columns), np.concatenate(self.contents)
            )
        if log.units is not None and familiar.any():
            return np.isin(log.units, log.units[familiar])
        return familiar


@dataclass(frozen=True)
class _Identity(Additive):
    sketch: Sketch
    tally: int

    @classmethod
    def of(cls, columns: Sequence[str], log: Log) -> "_Identity":
        return cls(Sketch.of(log, columns), fingerprints.tally(log))
