"""Small tasks whose best policy is known."""

import numpy as np
import yaml

from distsafe.envs import tabular_file
from distsafe.envs.environment import collect
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.parallel import InProcess

DETOUR = {
    "states": 3,
    "actions": 3,
    "horizon": 2,
    "initial": {0: 1.0},
    "terminal": [2],
    "transitions": [
        [0, 0, 2, 1.0, 0.3],
        [0, 1, 1, 1.0, 0.0],
        [0, 2, 2, 0.1, 1.0],
        [0, 2, 2, 0.9, 0.0],
        [1, 0, 2, 1.0, 0.2],
        [1, 1, 2, 1.0, 0.1],
        [1, 2, 2, 1.0, 1.0],
    ],
}
"""Action 1 and then action 2 earn 1. Acting uniformly earns 5/18."""


def detour():
    return tabular_file.make(DETOUR)


def detour_file(folder):
    path = folder / "detour.yaml"
    path.write_text(yaml.safe_dump(DETOUR))
    return path


def detour_log(episodes):
    return collect(detour(), detour().behaviour(), episodes, 0, InProcess())


def dial_log(episodes):
    """One continuous action, logged from N(10, 2), that is best at 12 + the observation."""
    rng = np.random.default_rng(0)
    seen, actions = rng.uniform(-1, 1, (episodes, 1)), rng.normal(10, 2, (episodes, 1))
    return Log(
        offsets=np.arange(episodes + 1),
        space=ActionSpace(dimensions=1),
        observations=Observations.of_matrix(seen),
        actions=actions,
        rewards=np.exp(-((actions - 12 - seen)[:, 0] ** 2) / 8),
        logp=-((actions[:, 0] - 10) ** 2) / 8 - np.log(2 * np.sqrt(2 * np.pi)),
        keys=rng.integers(2**64, size=episodes, dtype=np.uint64),
    )


def dial_value(policy):
    seen = np.linspace(-1, 1, 201)[:, None]
    means, spreads = policy.head.moments(policy.outputs(Observations.of_matrix(seen)))
    widths = 4 + spreads**2
    return float(np.mean(2 / np.sqrt(widths) * np.exp(-((means - 12 - seen) ** 2) / 2 / widths)))


DIAL_LOGGER_VALUE = float(np.mean(np.exp(-((2 + np.linspace(-1, 1, 201)) ** 2) / 16)) / 2**0.5)
