"""`propose` on the search part, as often as you like; then `certify` once on the test part."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from distsafe.certify import ledger
from distsafe.certify.additive import summed
from distsafe.certify.certificate import describe, describe_untested
from distsafe.certify.fingerprints import Sketch, logger_changes
from distsafe.certify.objectives import restored, steering_logs
from distsafe.certify.planning import Plan, Rehearsal, choose, rehearse
from distsafe.certify.problem import Parts, Problem
from distsafe.certify.propensities import PropensityEvidence
from distsafe.certify.provenance import KnownPolicy, Searched
from distsafe.certify.safety_test import Evidence, SafetyTest
from distsafe.certify.weighing import Units
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor, one_thread
from distsafe.policies.cloning import as_network, clone
from distsafe.policies.network import NetworkPolicy
from distsafe.search.search import Search, SearchTask

FEWEST_SAMPLES = 6
Files = Mapping[str, Callable[[Path], None]]


@dataclass(frozen=True)
class Proposed:
    """A candidate and its test, with no test episode read. Rank several by `plan.worth`."""

    plan: Plan
    rehearsals: list[Rehearsal]
    record: Mapping[str, Any]
    """The search's name, settings, seed and findings, for the certificate."""
    files: Files


@dataclass(frozen=True)
class Result:
    certificate: dict[str, Any]
    policy: KnownPolicy | None = None
    """Only if it is certified."""
    files: Files = field(default_factory=dict)


def improve(
    source: LogSource, problem: Problem, search: Search, seed: int, executor: Executor
) -> Result:
    if reason := hopeless(problem):
        return Result(describe_untested(problem, reason))
    return certify(source, problem, propose(problem, search, seed, executor), executor)


def hopeless(problem: Problem) -> str | None:
    """Why no search is worth running, if that is so."""
    units = Units.of(problem.search)
    searched = problem.search.episodes if units.sizes is None else len(units.sizes)
    if min(searched, problem.test_samples) < FEWEST_SAMPLES:
        return (
            f"Too few independent episodes: {searched} to search on and {problem.test_samples} to "
            "test on. Even a large gain takes hundreds."
        )
    timed = problem.search.start_times is not None
    if timed and not problem.search_came_first and logger_changes(problem.search):
        return (
            "The logger's probabilities change for the same observations, and the times do not "
            "part the episodes or units into earlier and later ones. If the logger learns, log "
            "finer times or a longer period. If it does not, say so with --column time= (no name)."
        )
    checks = PropensityEvidence.of(problem.search)
    return checks.contradiction(problem.search.space) or checks.lack_of_overlap()


def propose(problem: Problem, search: Search, seed: int, executor: Executor) -> Proposed:
    # Planning for a first attempt keeps the candidate the same when a command is repeated.
    size, delta = problem.test_samples, problem.delta * ledger.FIRST_SHARE
    rehearsals, proposals = [], []
    with one_thread():
        known, searched = problem.incumbent, problem.search
        start = as_network(known.policy, searched, seed) if known else clone(searched, seed)
        for log, scale in steering_logs(problem.search, problem.goal):
            proposals.append(
                search.checked_proposal(SearchTask(log, scale, start, size, delta, seed, executor))
            )
            proposal = replace(proposals[-1], validation=restored(proposals[-1].validation))
            rehearsals += rehearse(proposal, problem.goal, problem.rival, size, delta)
    plan = choose(rehearsals, size, delta)
    winner = next(p for p in proposals if any(c.policy is plan.policy for c in p.candidates))
    record = {
        "name": type(search).__name__.lower(),
        "settings": search.model_dump(mode="json"),
        "seed": seed,
        **winner.details,
    }
    return Proposed(plan, rehearsals, record, winner.files)


def certify(source: LogSource, problem: Problem, proposed: Proposed, executor: Executor) -> Result:
    """Spend delta on the one test."""
    plan = proposed.plan
    test = SafetyTest(problem.goal, plan.policy, plan.designs, problem.rival)
    attempt = ledger.enter(attempt_of(problem, plan))
    evidence = read_test_part(test, problem.parts, source, executor)
    verdict = test.judge(evidence, problem.delta * ledger.share_of_delta(attempt))
    certificate = describe(problem, plan, proposed.record, attempt, evidence, verdict)
    if not verdict.passed:
        return Result(certificate, None, proposed.files)
    return Result(certificate, with_provenance(plan.policy, problem), proposed.files)


def attempt_of(problem: Problem, plan: Plan) -> ledger.Attempt:
    rival = problem.incumbent.digest if problem.incumbent else None
    identity = repr((plan.policy.digest(), plan.designs, problem.goal, rival, problem.log_digest))
    name = hashlib.sha256(identity.encode()).hexdigest()
    return ledger.Attempt(name, problem.test_sketch, problem.log_sketch)


def with_provenance(policy: NetworkPolicy, problem: Problem) -> KnownPolicy:
    searched = Sketch.of(problem.search, policy.encoding.columns, size=None)
    inherited = problem.incumbent.searches if problem.incumbent else ()
    return KnownPolicy(policy, [*inherited, Searched(searched, problem.log_sketch)])


def read_test_part(
    test: SafetyTest, parts: Parts, source: LogSource, executor: Executor
) -> Evidence:
    return summed(partial(_read, test, parts), source, executor, "Testing")


def _read(test: SafetyTest, parts: Parts, log: Log) -> Evidence:
    return test.read(log.take(parts.is_test(log)))
