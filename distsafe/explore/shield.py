"""Who acts at each step, the explorer or the baseline, and when each is rebuilt."""

from typing import NamedTuple

import numpy as np

from distsafe.explore.compiled import kernel
from distsafe.explore.confidence import LOWER, UPPER, Sets
from distsafe.explore.counts import TRANSITIONS, Counts
from distsafe.explore.planning import Plan, charge, evaluate_baseline, plan_greedily
from distsafe.explore.task import Known

METHODS = ("safe-ucbvi", "ucbvi", "baseline-alone")
SHIELDED, UNSHIELDED, BASELINE_ALONE = range(3)

REASONS = ("agreed", "explored", "over_budget", "seeking_target", "handed_back", "never_explores")
AGREED, EXPLORED, OVER_BUDGET, SEEKING_TARGET, HANDED_BACK, NEVER_EXPLORES = range(6)

EXPLORING, SEEKING, RESTING = range(3)
NO_TARGET = NO_PROPOSAL = -1

PROGRESS = np.dtype(
    [
        ("episodes", "<i8"),
        ("step", "<i8"),
        ("spent", "<f8"),
        ("phase", "<i8"),
        ("target", "<i8"),
        ("tries", "<i8"),
        ("explorer_step", "<i8"),
        ("baseline_version", "<i8"),
        ("baseline_transitions", "<i8"),
        ("explorer_transitions", "<i8"),
    ]
)


class Rules(NamedTuple):
    method: int
    eta: float
    meta_episodes: bool
    target_tries: int
    rebuild_growth: float


class Memory(NamedTuple):
    """All that an agent is."""

    rules: Rules
    known: Known
    counts: Counts
    sets: Sets
    plan: Plan
    progress: np.ndarray
    """One PROGRESS record."""
    reasons: np.ndarray
    """How many decisions had each of REASONS."""


@kernel
def decide(memory: Memory, state: int) -> tuple[int, int, int, float]:
    """The action, the reason for it, the explorer's proposal and the charge for that proposal."""
    now = memory.progress[0]
    reason, proposal, cost = _weigh(memory, state)
    memory.reasons[reason] += 1
    if reason in (AGREED, EXPLORED):
        now.spent += cost
        now.explorer_step += 1
        if now.explorer_step == memory.known.horizon:
            now.phase, now.target = RESTING, NO_TARGET
        return proposal, reason, proposal, cost
    if reason == OVER_BUDGET and memory.rules.meta_episodes:
        now.phase, now.target = RESTING, state
    return memory.plan.baseline[now.step, state], reason, proposal, cost


@kernel
def _weigh(memory: Memory, state: int) -> tuple[int, int, float]:
    rules, plan, now = memory.rules, memory.plan, memory.progress[0]
    if rules.method == BASELINE_ALONE:
        return NEVER_EXPLORES, NO_PROPOSAL, 0.0
    if now.phase == SEEKING and state == now.target:
        now.phase = EXPLORING
    if now.phase != EXPLORING:
        return SEEKING_TARGET if now.phase == SEEKING else HANDED_BACK, NO_PROPOSAL, 0.0
    proposal = plan.explorer[now.explorer_step if rules.meta_episodes else now.step, state]
    reason = AGREED if proposal == plan.baseline[now.step, state] else EXPLORED
    papers_shield = memory.sets.bonus >= 0
    if rules.method == UNSHIELDED or (reason == AGREED and not papers_shield):
        return reason, proposal, 0.0
    cost = charge(memory.known, memory.counts, memory.sets, plan, now.step, state, proposal)
    affordable = now.spent <= rules.eta / 2 if papers_shield else now.spent + cost <= rules.eta
    return reason if affordable else OVER_BUDGET, proposal, cost


@kernel
def finish_episode(memory: Memory, last_state: int) -> None:
    now = memory.progress[0]
    now.tries = now.tries + 1 if now.phase == SEEKING else 0
    if now.phase == EXPLORING:
        now.target = NO_TARGET if memory.known.terminal[last_state] else last_state
    if not memory.rules.meta_episodes or now.tries >= memory.rules.target_tries:
        now.target = NO_TARGET
    now.phase = SEEKING
    if now.target == NO_TARGET:
        now.phase, now.explorer_step, now.tries = EXPLORING, 0, 0
    now.episodes, now.step, now.spent = now.episodes + 1, 0, 0.0
    rebuild(memory, False)


@kernel
def rebuild(memory: Memory, always: bool) -> None:
    """Plan afresh if the data has grown enough. The explorer waits for its meta-episode's end."""
    rules, known, counts, sets, plan = memory[:5]
    now = memory.progress[0]
    seen, growth = counts.totals[TRANSITIONS], 1 + rules.rebuild_growth
    if always or seen > growth * now.baseline_transitions:
        now.baseline_transitions = seen
        now.baseline_version += plan_greedily(known, counts, sets, plan.baseline, plan.low, LOWER)
        if rules.method == SHIELDED:
            evaluate_baseline(known, counts, sets, plan)
    due = now.target == NO_TARGET and seen > growth * now.explorer_transitions
    if (always or due) and rules.method != BASELINE_ALONE:
        now.explorer_transitions = seen
        plan_greedily(known, counts, sets, plan.explorer, plan.optimistic, UPPER)
