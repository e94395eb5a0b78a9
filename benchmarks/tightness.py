"""Our default lower bound against the peers', averaged over resamples. See docs/peers.md."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import distsafe
from benchmarks.peer_calls import ask
from benchmarks.timing import row
from distsafe.envs import environment, registry
from distsafe.logs.log import Log
from distsafe.logs.options import LogOptions
from distsafe.logs.source import open_log
from distsafe.parallel import InProcess
from distsafe.policies.policy import logp_of
from distsafe.seeds import stream

DELTA, RESAMPLES, SEED = 0.1, 20, 0
OPEN_BANDIT = Path(__file__).parents[2] / "shared/data/open-bandit"
# SCOPE-RL's Bernstein bound takes its range from the sample, which flatters it. It counts anyway.
RIVALS = {"vw-estimators": ["cs"], "scope-rl": ["bernstein", "per_decision_bernstein"]}
APPROXIMATE = {"vw-estimators": ["cressieread", "clopper_pearson"], "scope-rl": ["t", "bootstrap"]}
Case = tuple[str, list[Log], dict]


def open_bandit(seed: int) -> Iterator[Case]:
    """The uniform policy, on rows drawn with replacement."""
    columns = {"action": "item_id", "reward": "click", "prob": "propensity_score"}
    for file in sorted(OPEN_BANDIT.glob("*.csv")):
        with open_log(file, LogOptions(columns=columns, need_observations=False)) as source:
            log = source.read_all()
        log = replace(log, target_logp=np.full(log.decisions, -np.log(len(log.space.labels))))
        rows = stream(seed, file.stem).integers(log.episodes, size=(RESAMPLES, log.episodes))
        resampled = [replace(log.take(drawn), keys=log.keys) for drawn in rows]
        yield f"open-bandit {file.stem}", resampled, {"return_range": (0, 1)}


def simulated(name: str, episodes: int, tilt: float, seed: int) -> Iterator[Case]:
    """Fresh logs. The target is the logger with a random preference for each action."""
    world, logs = registry.make(name), []
    behaviour = world.behaviour()
    preference = np.exp(tilt * stream(seed, name).normal(size=len(behaviour.space.labels)))
    for number in range(RESAMPLES):
        log = environment.collect(world, behaviour, episodes, seed * 1000 + number, InProcess())
        assert log.probs is not None
        target = log.probs * preference / (log.probs @ preference)[:, None]
        target_logp = logp_of(target, log.actions)
        logs.append(replace(log.unobserved(), target_probs=target, target_logp=target_logp))
    reading = {"return_range": world.return_range, "min_reward": world.min_reward}
    yield f"{name}, {episodes} episodes, tilt {tilt}", logs, reading


def cases(seed: int) -> Iterator[Case]:
    yield from open_bandit(seed)
    for name in ("transit-benchmark", "sepsis"):
        for episodes, tilt in ((500, 0.1), (3000, 0.3)):
            yield from simulated(name, episodes, tilt, seed)


def for_peers(log: Log, reading: dict) -> dict:
    assert log.target_logp is not None and reading["return_range"][0] == 0
    return {
        "reward": log.rewards,
        "prob": np.exp(log.logp),
        "target_prob": np.exp(log.target_logp),
        "lengths": log.lengths,
        "high": reading["return_range"][1],
        "delta": DELTA,
    }


def ours(logs: list[Log], reading: dict) -> dict[str, np.ndarray]:
    """From what the peers are given, and from the whole distributions where the log has them."""
    forms = {"prob": [replace(log, probs=None, target_probs=None) for log in logs]}
    if logs[0].probs is not None:
        forms["distributions"] = logs
    return {
        form: np.array(
            [distsafe.evaluate(log, delta=DELTA, **reading)["lower_bound"] for log in of]
        )
        for form, of in forms.items()
    }


def measure(seed: int = SEED) -> list[dict]:
    found, logs = {}, []
    for name, resampled, reading in cases(seed):
        found[name] = ours(resampled, reading)
        logs += [for_peers(log, reading) for log in resampled]
    theirs = {}
    for peer in RIVALS:
        tasks = RIVALS[peer] + APPROXIMATE[peer]
        answers = ask(peer, [(task, log) for task in tasks for log in logs], timed=False)
        # No return is below 0, so a bound below that counts as 0.
        bounds = np.maximum([answer["value"] for answer in answers], 0)
        by_task = bounds.reshape(len(tasks), len(found), RESAMPLES)
        theirs |= {f"{peer} {task}": b for task, b in zip(tasks, by_task, strict=True)}
    rivals, rows = [f"{peer} {task}" for peer, tasks in RIVALS.items() for task in tasks], []
    for case, (name, forms) in enumerate(found.items()):
        means = {peer: float(bounds[case].mean()) for peer, bounds in theirs.items()}
        best = max(rivals, key=means.__getitem__)
        for form, bounds in forms.items():
            error = (bounds - theirs[best][case]).std(ddof=1) / RESAMPLES**0.5 / means[best]
            title = f"{name}, from {form}: our mean lower bound over the best rival's"
            details = {"ours": bounds.mean(), "best": best, "standard_error": error, "peers": means}
            rows.append(row(title, bounds.mean() / means[best], 1.0, **details))
    return rows
