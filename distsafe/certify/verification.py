"""Run a certificate's test again from what it records. The ledger is neither read nor written."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from distsafe.certify.certificate import describe
from distsafe.certify.design import Design
from distsafe.certify.goal import Condition, Goal
from distsafe.certify.improvement import read_test_part, with_provenance
from distsafe.certify.ledger import share_of_delta
from distsafe.certify.planning import Plan
from distsafe.certify.problem import Problem
from distsafe.certify.provenance import KnownPolicy
from distsafe.certify.safety_test import SafetyTest
from distsafe.certify.split import Split
from distsafe.logs.returns import ReturnScale
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.network import NetworkPolicy

_NOT_RECOMPUTED = ("versions", "episodes_needed")
_TOLERANCE = 1e-5
"""Another machine rounds a network's single-precision sums differently."""


@dataclass(frozen=True)
class Recorded:
    """What was fixed before a certificate's test."""

    goal: Goal
    delta: float
    split: Split
    designs: tuple[Design, ...]
    attempt: int

    @classmethod
    def of(cls, certificate: dict[str, Any]) -> "Recorded":
        """Raises KeyError, TypeError or ValueError for what `improve` cannot have written."""
        stored = certificate["goal"]
        conditions = tuple(Condition(**condition) for condition in stored["conditions"])
        goal = Goal(**{**stored, "scale": ReturnScale(**stored["scale"]), "conditions": conditions})
        designs = tuple(Design(**design) for design in certificate["method"]["designs"])
        valid = [
            0 < d.bet < 1 and 0 < d.ceiling <= 1 and min(d.centre, d.share, (d.cap or 1) - 1) >= 0
            for d in designs
        ]
        attempt = certificate["attempt"]
        if valid != [True] * len(goal.requirements()) or attempt != max(int(attempt), 1):
            raise ValueError("its test's settings are impossible")
        draw, time = (certificate["split"][name] for name in ("draw", "time"))
        split = Split(float(draw), None if time is None else float(time))
        return cls(goal, float(certificate["delta"]), split, designs, attempt)


def differences(
    certificate: dict[str, Any],
    known: KnownPolicy,
    incumbent: KnownPolicy | None,
    source: LogSource,
    executor: Executor,
) -> list[str]:
    """Each way in which the log, the policy and the certificate fail to belong together."""
    recorded, policy = Recorded.of(certificate), known.policy
    assert isinstance(policy, NetworkPolicy)
    problem = Problem.of(source, recorded.goal, recorded.delta, incumbent, executor, recorded.split)
    digests = {
        "log": problem.log_digest,
        "policy": known.digest,
        "incumbent": incumbent.digest if incumbent else None,
    }
    if changed := [n for n, found in digests.items() if certificate.get(f"{n}_sha256") != found]:
        return [
            f"The {name} is not the one that the certificate was issued for." for name in changed
        ]

    test = SafetyTest(recorded.goal, policy, recorded.designs, problem.rival)
    evidence = read_test_part(test, problem.parts, source, executor)
    verdict = test.judge(evidence, recorded.delta * share_of_delta(recorded.attempt))
    plan = Plan(policy, recorded.designs, gain=0.0, log_chance=0.0, samples_needed=math.inf)
    again = describe(problem, plan, {}, recorded.attempt, evidence, verdict)
    again = {name: v for name, v in again.items() if name not in (*_NOT_RECOMPUTED, "search")}
    found = list(_compared(certificate, json.loads(json.dumps(again)), recorded.goal.scale.width))
    ours, theirs = with_provenance(policy, problem).attachments(), known.attachments()
    if ours.keys() != theirs.keys() or not all(np.array_equal(ours[n], theirs[n]) for n in ours):
        found.append("The policy's record of the episodes that it was searched on has changed.")
    return found


def _compared(stated: dict[str, Any], again: dict[str, Any], width: float) -> Iterator[str]:
    for name, value in again.items():
        floor = 1e-7 * width if name.startswith("gain") else 1e-9 * (name == "comparison")
        if name not in stated or not _agree(stated[name], value, floor):
            given = stated.get(name)
            yield f"The certificate's {name} is {given!r:.200}, and should be {value!r:.200}."


def _agree(stated: Any, again: Any, floor: float) -> bool:
    if isinstance(again, float) and isinstance(stated, int | float):
        return math.isclose(stated, again, rel_tol=_TOLERANCE, abs_tol=floor)
    if isinstance(again, dict) and isinstance(stated, dict) and stated.keys() == again.keys():
        return all(_agree(stated[name], again[name], floor) for name in again)
    if isinstance(again, list) and isinstance(stated, list) and len(stated) == len(again):
        return all(_agree(a, b, floor) for a, b in zip(stated, again, strict=True))
    return stated == again
