"""A user's own tabular MDP, from the contents of a YAML or JSON file."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from distsafe.envs.tabular import Disclosure, TabularMDP, require_sizes
from distsafe.envs.tabular_env import TabularEnvironment
from distsafe.errors import InputError
from distsafe.settings import Settings


class TabularFile(Settings):
    version: Literal[1] = 1
    states: int
    actions: int
    horizon: int
    initial: dict[int, float]
    """The probability of each state in which an episode can start."""
    terminal: tuple[int, ...] = ()
    disclosure: Disclosure = "nothing"
    transitions: list[tuple[int, int, int, float, float]]
    """Rows of state, action, next state, probability and reward."""


def make(document: Mapping[str, Any]) -> TabularEnvironment:
    file = TabularFile.parse(document)
    require_sizes(file.states, file.actions, file.horizon)
    initial = np.zeros(file.states)
    for state, prob in file.initial.items():
        if not 0 <= state < file.states:
            raise InputError(f"Initial state {state} is unknown. Give 0 to {file.states - 1}.")
        initial[state] = prob
    mdp = TabularMDP.from_outcomes(
        np.array(file.transitions),
        initial=initial,
        actions=file.actions,
        horizon=file.horizon,
        terminal=file.terminal,
        disclosure=file.disclosure,
    )
    return TabularEnvironment(mdp)
