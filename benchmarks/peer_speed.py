"""Our functions against the peers' on the tasks that we share. See docs/peers.md."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

import distsafe
from benchmarks.peer_calls import ask
from benchmarks.peer_scripts.answering import timed
from benchmarks.timing import row
from distsafe.policies.policy import draw
from distsafe.seeds import stream

DELTA = 0.1
SHAPES = {
    "1,000 bandit rows": (1_000, 1),
    "100,000 bandit rows": (100_000, 1),
    "100 episodes of 10 steps": (100, 10),
    "10,000 episodes of 10 steps": (10_000, 10),
}
ESTIMATES = ("estimate", "weighted_estimate", "per_decision_estimate")
# The tasks that each peer has for any log, and those that match ours only on a bandit log.
OFFERED = {
    "vw-estimators": ([], ["estimate", "weighted_estimate", "cs"]),
    "scope-rl": ([*ESTIMATES, "bernstein", "t"], []),
    "rllib": (["per_decision_estimate"], ["weighted_estimate"]),
    "seldonian": ([*ESTIMATES, "t"], []),
}


def made_log(episodes: int, steps: int) -> dict:
    """Every probability and reward differs, so that no side gains from repeated values."""
    rng, rows = stream(0, "peer log", episodes, steps), np.arange(episodes * steps)
    logger = rng.dirichlet(np.full(4, 5.0), len(rows))
    target = logger + (rng.dirichlet(np.ones(4), len(rows)) - logger) / steps**0.5
    action = draw(logger, rng)
    return {
        "action": action,
        "reward": rng.beta(1 + action, 2),
        "prob": logger[rows, action],
        "target_prob": target[rows, action],
        "lengths": np.full(episodes, steps),
        "high": steps,
        "delta": DELTA,
    }


def our_calls(log: dict) -> dict[str, Callable]:
    steps, bounded = log["high"], {"return_range": (0, log["high"]), "delta": DELTA}
    columns = {name: log[name] for name in ("action", "reward", "prob", "target_prob")}
    arrays, lengths = list(columns.values())[1:], log["lengths"] if steps > 1 else None
    if steps > 1:
        columns["episode"] = np.arange(len(log["action"])) // steps
    return {
        "estimate": partial(distsafe.estimate, *arrays, lengths=lengths),
        "lower_bound": partial(distsafe.lower_bound, *arrays, lengths=lengths, **bounded),
        "lower_bound(t)": partial(
            distsafe.lower_bound, *arrays, lengths=lengths, bound="t", **bounded
        ),
        "evaluate": partial(distsafe.evaluate, pa.table(columns), **bounded),
    }


def compared(shape: str, log: dict, theirs: dict[tuple[str, str], dict]) -> list[dict]:
    ours = {name: timed(call) for name, call in our_calls(log).items()}
    t_bounds = [
        our_calls(log)["evaluate"](bound="t")["lower_bound"],
        ours["lower_bound(t)"]["value"],
    ]
    for (peer, task), answer in theirs.items():
        expected = [ours[name]["value"].get(task) for name in ("estimate", "evaluate")]
        expected = t_bounds if task == "t" else expected if task in ESTIMATES else []
        # RLlib rounds the target probabilities to single precision.
        if not np.allclose(expected, answer["value"], rtol=1e-6, atol=0):
            raise RuntimeError(f"On {shape}, {peer}'s {task} is {answer}. Ours: {expected}.")

    def against(function: str, title: str, tasks: tuple, target: float | None) -> dict:
        peers = {" ".join(key): a["seconds"] for key, a in theirs.items() if key[1] in tasks}
        seconds, name = ours[function]["seconds"], f"{shape}: speed of {function} over {title}"
        return row(name, min(peers.values()) / seconds, target, seconds=seconds, peers=peers)

    rows = []
    for title, function, tasks in (
        ("the fastest peer's point estimate", "estimate", ESTIMATES),
        ("the fastest peer's finite-sample bound", "lower_bound", ("cs", "bernstein")),
        ("the fastest peer's t bound", "lower_bound(t)", ("t",)),
    ):
        rows += [against(function, title, tasks, 2.0), against("evaluate", title, tasks, None)]
    if ("vw-estimators", "cs") in theirs:
        target = 50.0 if len(log["reward"]) >= 100_000 else 2.0
        title = "vw-estimators' bandits.cs"
        rows += [against(name, title, ("cs",), target) for name in ("lower_bound", "evaluate")]
    return rows


def measure() -> list[dict]:
    logs = {shape: made_log(*size) for shape, size in SHAPES.items()}
    theirs: dict[str, dict] = {shape: {} for shape in logs}
    for peer, (always, on_bandits) in OFFERED.items():
        jobs = [(s, task) for s in logs for task in always + on_bandits * (SHAPES[s][1] == 1)]
        answers = ask(peer, [(task, logs[shape]) for shape, task in jobs], timed=True)
        for (shape, task), answer in zip(jobs, answers, strict=True):
            theirs[shape][peer, task] = answer
    return [found for shape, log in logs.items() for found in compared(shape, log, theirs[shape])]
