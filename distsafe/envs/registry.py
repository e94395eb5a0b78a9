"""Environments by name or file. Importing this registers ours as `distsafe/NAME-v0`."""

from collections.abc import Callable
from pathlib import Path

import gymnasium

from distsafe.envs import inventory, sepsis, tabular_file
from distsafe.envs.environment import Environment
from distsafe.envs.gym import GymEnvironment
from distsafe.envs.transit import Transit
from distsafe.envs.transit_scenario import SCENARIOS, Scenario
from distsafe.errors import InputError, unknown_name
from distsafe.settings import read_yaml

_TABULAR: dict[str, Callable[[], Environment]] = {
    "inventory": inventory.make,
    "sepsis": sepsis.make,
}

for _name in SCENARIOS:
    gymnasium.register(
        f"distsafe/{_name}-v0", "distsafe.envs.transit:TransitGym", kwargs={"scenario": _name}
    )
for _name in _TABULAR:
    gymnasium.register(f"distsafe/{_name}-v0", f"distsafe.envs.{_name}:make_gym")


def make(env: str | Path) -> Environment:
    """From a built-in name, a scenario or MDP file, or a Gymnasium id."""
    name = str(env)
    if name in SCENARIOS:
        return Transit(SCENARIOS[name])
    if name in _TABULAR:
        return _TABULAR[name]()
    if Path(name).is_file() or Path(name).suffix.lower() in (".yaml", ".yml", ".json"):
        document = read_yaml(name)
        is_mdp = "states" in document or "transitions" in document
        return tabular_file.make(document) if is_mdp else Transit(Scenario.parse(document))
    try:
        return GymEnvironment(name)
    except gymnasium.error.UnregisteredEnv:
        raise unknown_name(
            "environment", name, [*SCENARIOS, *_TABULAR, *gymnasium.registry]
        ) from None
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from error
