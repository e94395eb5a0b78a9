"""ICU-Sepsis (Choudhary et al. 2024), an MDP built from MIMIC-III. A benchmark, not advice."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np

from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_env import TabularEnvironment, TabularGym
from distsafe.errors import InputError

HORIZON = 20
PATIENT_STATES = 713
"""The states after these (death, survival and an absorbing one) end the episode."""


@cache
def make() -> TabularEnvironment:
    """The reward is 1 on survival, and the behaviour is the clinicians' policy."""
    with np.load(_dynamics_file()) as arrays:
        probs = arrays["tx_mat"][:PATIENT_STATES]
        possible = np.nonzero(probs)
        outcomes = np.column_stack([*possible, probs[possible], arrays["r_mat"][possible]])
        initial, clinicians = arrays["d_0"], arrays["expert_policy"]
    mdp = TabularMDP.from_outcomes(
        outcomes,
        initial=initial,
        actions=probs.shape[1],
        horizon=HORIZON,
        terminal=tuple(range(PATIENT_STATES, len(initial))),
        disclosure="arrival_rewards",
    )
    return TabularEnvironment(mdp, clinicians)


def make_gym() -> TabularGym:
    return TabularGym(make().mdp)


def _dynamics_file() -> Path:
    # Importing the package would load the old `gym`, which prints a notice.
    package = importlib.util.find_spec("icu_sepsis")
    if package is None or package.origin is None:
        raise InputError("The sepsis data is not installed. Run: pip install 'distsafe[sepsis]'")
    return Path(package.origin).parent / "envs" / "assets" / "dynamics.npz"
