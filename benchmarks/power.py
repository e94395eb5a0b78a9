"""How often `improve`, with default settings, certifies a real gain on three kinds of log."""

import tempfile

import numpy as np

import distsafe
from benchmarks.problems import wide_bandit
from benchmarks.timing import row
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.parallel import InProcess
from distsafe.policies.network import load_policy

SEEDS = range(10)


def simulated(name: str, episodes: int):
    env = registry.make(name)

    def value(policy) -> float:
        exact = env.exact_value(policy)
        return (
            collect(env, policy, 10_000, 999, InProcess()).rewards.sum() / 10_000
            if exact is None
            else exact
        )

    before = value(env.behaviour())

    def make(seed: int):
        log = collect(env, env.behaviour(), episodes, seed, InProcess())
        declared = {"return_range": env.return_range, "min_reward": env.min_reward}
        return log, declared, lambda policy: value(policy) - before

    return make


def measure() -> list[dict]:
    tasks = {
        "transit_3000": simulated("transit-benchmark", 3000),
        "bandit_3000": lambda seed: wide_bandit(seed, 3000, whole=True),
        "bandit_3000_prob_only": lambda seed: wide_bandit(seed, 3000, whole=False),
        "sepsis_20000": simulated("sepsis", 20_000),
    }
    rows = []
    for name, make in tasks.items():
        bounds, gains = [], []
        for seed in SEEDS:
            log, declared, true_gain = make(seed)
            with tempfile.TemporaryDirectory() as out:
                result = distsafe.improve(log, out=out, seed=seed, **declared)
                if result["certified"]:
                    bounds.append(result["gain_lower_bound"])
                    gains.append(true_gain(load_policy(out)[0]))
        medians = {
            "median_bound": np.median(bounds or 0),
            "median_true_gain": np.median(gains or 0),
        }
        real = sum(gain > 0 for gain in gains)
        rows.append(row(f"certified_of_10_{name}", real, 8, certified=len(gains), **medians))
    return rows
