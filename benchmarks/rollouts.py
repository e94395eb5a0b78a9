"""Batched rollouts against stepping the Gymnasium environment with the same policy."""

import gymnasium
import numpy as np

from benchmarks.timing import row, seconds
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.logs.observations import Observations
from distsafe.parallel import InProcess, one_thread


def measure() -> list[dict]:
    rows = []
    for name in ("transit-benchmark", "transit-small"):
        env, single = registry.make(name), gymnasium.make(f"distsafe/{name}-v0")
        policy, rng = env.behaviour(), np.random.default_rng(0)
        names = collect(env, policy, 1, 0, InProcess()).observations.names

        def stepped(policy=policy, single=single, names=names, rng=rng):
            for seed in range(100):
                seen, over = single.reset(seed=seed)[0], False
                while not over:
                    action = policy.sample(Observations(names, seen[None]), rng)[0][0]
                    seen, _, _, over, _ = single.step(action)

        with one_thread():
            slow = seconds(stepped) / 100
            fast = seconds(lambda e=env, p=policy: collect(e, p, 10_000, 1, InProcess())) / 10_000
        rows.append(
            row(f"rollouts_vs_stepping_{name}", slow / fast, 40, episodes_a_second=1 / fast)
        )
    return rows
