"""The world that an environment's name or file stands for."""

from dataclasses import replace

from distsafe.envs import registry
from distsafe.envs.gym import GymEnvironment
from distsafe.envs.tabular import require_sizes
from distsafe.envs.tabular_env import TabularEnvironment
from distsafe.errors import InputError
from distsafe.explore.gym_world import GymWorld
from distsafe.explore.model_world import ModelWorld
from distsafe.explore.world import World


def plain_name(env: str) -> str:
    """A built-in environment's name for its Gymnasium id. Other names stay as they are."""
    return env.removeprefix("distsafe/").removesuffix("-v0") if env.startswith("distsafe/") else env


def open_world(env: str, horizon: int | None, reward_range: tuple[float, float] | None) -> World:
    name = plain_name(env)
    found = registry.make(name)
    if isinstance(found, GymEnvironment):
        return GymWorld(name, horizon, reward_range)
    if not isinstance(found, TabularEnvironment):
        raise InputError(
            f"{env} does not have finitely many states. Explore inventory, sepsis, a tabular MDP "
            "file or a Gymnasium environment with discrete states."
        )
    mdp = found.mdp if horizon is None else replace(found.mdp, horizon=horizon)
    require_sizes(mdp.states, mdp.actions, mdp.horizon)
    return ModelWorld(mdp, reward_range)
