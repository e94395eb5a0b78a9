"""UCBVI, safe UCBVI and the baseline alone, for `distsafe run` and sweeps."""

from functools import partial
from typing import Any

from distsafe.errors import InputError
from distsafe.experiment import Algorithm
from distsafe.explore.agent import SafeAgent
from distsafe.explore.exploration import Exploration
from distsafe.explore.settings import AgentSettings, RunSettings
from distsafe.explore.warm_start import read_log
from distsafe.explore.worlds import open_world, plain_name
from distsafe.parallel import Executor
from distsafe.seeds import stream

_PAPERS_PROTOCOLS: dict[str, dict[str, Any]] = {
    "inventory": {"eta": 0.75, "episodes": 4_000, "offline_episodes": 1_500},
    "sepsis": {"eta": 0.1, "episodes": 50_000, "offline_episodes": 500},
}
_EPISODES = 1_000
_ETA_SHARE = 0.1
"""Of the range of one step's reward."""


def build(
    method: str, env: str, settings: RunSettings, seed: int, executor: Executor
) -> Exploration:
    """Each episode depends on the one before, so the executor has nothing to do."""
    if settings.log is not None and settings.offline_episodes:
        raise InputError("Both log and offline_episodes are set. Give one warm start.")
    world = open_world(env, settings.horizon, settings.reward_range)
    low, high = world.task.reward_range
    chosen = {
        "eta": _ETA_SHARE * (high - low),
        "episodes": _EPISODES,
        "offline_episodes": 0,
        **_PAPERS_PROTOCOLS.get(plain_name(env), {}),
        **settings.model_dump(exclude_none=True),
    }
    own = {name: chosen[name] for name in AgentSettings.model_fields if name in chosen}
    agent = SafeAgent(world.task, method=method, **own)
    if settings.log is not None:
        agent.warm_start(world.renumbered(read_log(settings.log)))
    elif episodes := chosen["offline_episodes"]:
        agent.learn(world.random_transitions(episodes, stream(seed, "offline episodes")))
    return Exploration(env, world, agent, seed)


UCBVI = Algorithm(RunSettings, partial(build, "ucbvi"))
SAFE_UCBVI = Algorithm(RunSettings, partial(build, "safe-ucbvi"))
BASELINE_ALONE = Algorithm(RunSettings, partial(build, "baseline-alone"))
