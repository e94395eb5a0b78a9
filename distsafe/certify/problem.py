"""A log, split and checked, with what is to be shown on it."""

import hashlib
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from distsafe.certify import fingerprints
from distsafe.certify.additive import Additive, summed
from distsafe.certify.fingerprints import Sketch
from distsafe.certify.goal import Goal, check_delta
from distsafe.certify.provenance import Familiar, KnownPolicy
from distsafe.certify.split import Split
from distsafe.errors import InputError
from distsafe.logs.arrays import count_distinct
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.policy import Policy

_SAME_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Parts:
    """Tells a log's search episodes from its test episodes."""

    split: Split
    familiar: Familiar
    """What the incumbent was searched on, which cannot test a candidate that grows from it."""

    def is_search(self, log: Log) -> np.ndarray:
        return self.split.is_search(log)

    def is_test(self, log: Log) -> np.ndarray:
        return self.split.is_test(log) & ~self.familiar.mask(log)


@dataclass(frozen=True)
class Problem:
    """Holds the search part. Of the test part it knows only sizes and hashes."""

    goal: Goal
    delta: float
    incumbent: KnownPolicy | None
    rival: Policy | None
    """The incumbent, unless the log shows that it is the logger."""
    parts: Parts
    search: Log
    search_came_first: bool
    """Whether the log shows that every search decision preceded every test decision."""
    episodes: int
    test_episodes: int
    test_samples: int
    """Units where the log has them, else episodes."""
    test_sketch: Sketch
    log_sketch: Sketch
    log_digest: str

    @classmethod
    def of(
        cls,
        source: LogSource,
        goal: Goal,
        delta: float,
        incumbent: KnownPolicy | None,
        executor: Executor,
        split: Split | None = None,
    ) -> "Problem":
        check_delta(delta)
        split = split or Split.of(source, executor)
        parts = Parts(split, Familiar.find(incumbent, source, executor))
        policy = incumbent.policy if incumbent else None
        survey = summed(partial(_Survey.of, goal, parts, policy), source, executor, "Splitting")
        survey.whole_sketch.wholes.refuse_copies()
        search, rival = Log.concatenate(survey.search), policy if survey.disagreements else None
        if goal.cvar and (rival or search.units is not None):
            raise InputError(
                "A gain in CVaR can be certified only against the logger itself, on independent "
                "episodes. Leave out the incumbent and the unit column, or certify the mean."
            )
        earlier = split.ended_before_test(search)
        return cls(
            goal,
            delta,
            incumbent,
            rival,
            parts,
            earlier or search,
            earlier is not None,
            survey.whole_sketch.episodes,
            survey.test_sketch.episodes,
            survey.test_samples,
            survey.test_sketch,
            survey.whole_sketch,
            hashlib.sha256("".join(survey.digests).encode()).hexdigest(),
        )


@dataclass(frozen=True)
class _Survey(Additive):
    search: list[Log]
    test_samples: int
    test_sketch: Sketch
    whole_sketch: Sketch
    digests: list[str]
    disagreements: int

    @classmethod
    def of(cls, goal: Goal, parts: Parts, incumbent: Policy | None, log: Log) -> "_Survey":
        for requirement in goal.requirements():
            requirement.scale.returns(log)
        test = log.take(parts.is_test(log))
        # Like a policy's encoding, this leaves out constant numbers, so the two hash alike.
        seen = log.observations
        columns = [*compress(seen.names, np.ptp(seen.numbers, axis=0) > 0), *seen.categories]
        return cls(
            [log.take(parts.is_search(log))],
            test.episodes if test.units is None else count_distinct(test.units),
            Sketch.of(test, columns),
            Sketch.of(log, columns),
            [fingerprints.digest(log)],
            0 if incumbent is None else _disagreements(incumbent, log),
        )


def _disagreements(policy: Policy, log: Log) -> int:
    logp, probs = policy.on_log(log)
    if probs is None or log.probs is None:
        return int(np.sum(~(np.abs(logp - log.logp) <= 10 * _SAME_PROBABILITY)))
    return int(np.sum(~(np.abs(probs - log.probs) <= _SAME_PROBABILITY)))
