"""The Seldonian engine: its estimates, its safety test, and its whole algorithm."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from answering import answer, by_episode
from seldonian.dataset import Episode, RLDataSet, RLMetaData
from seldonian.models import objectives
from seldonian.RL.Agents.Policies.Softmax import DiscreteSoftmax
from seldonian.RL.Env_Description.Env_Description import Env_Description
from seldonian.RL.Env_Description.Spaces import Discrete_Space
from seldonian.RL.RL_model import RL_model
from seldonian.safety_test.safety_test import SafetyTest
from seldonian.seldonian_algorithm import SeldonianAlgorithm
from seldonian.spec import createRLSpec

# The observations are the target's probabilities, so no time goes on a policy.
GIVEN = SimpleNamespace(
    set_new_params=lambda _: None, get_probs_from_observations_and_actions=lambda seen, *_: seen
)


def dataset(log, seen):
    columns = by_episode(log, seen, log["action"], log["reward"], log["prob"])
    meta = RLMetaData(["episode_index", "O", "A", "R", "pi_b"])
    return RLDataSet([Episode(*episode) for episode in columns], meta)


def estimate(objective, log):
    return partial(objective, RL_model(GIVEN, {}), None, dataset(log, log["target_prob"]).episodes)


def t_bound(log):
    """The test's upper bound on 0 - J is minus a lower bound on J."""
    data = dataset(log, log["target_prob"])
    spec = createRLSpec(data, GIVEN, ["J_pi_new_IS >= 0"], [log["delta"]])
    test = SafetyTest(data, spec.model, spec.parse_trees, "reinforcement_learning")

    def call():
        test.run(None)
        return -spec.parse_trees[0].root.upper

    return call


def improve(log):
    """A table of probabilities that beats the uniform logger, whose true value it is told."""
    data = dataset(log, log["state"])
    spaces = Env_Description(*(Discrete_Space(0, log[name].max()) for name in ("state", "action")))

    def call():
        policy, constraint = DiscreteSoftmax({}, spaces), f"J_pi_new_IS >= {log['logger_value']}"
        passed, table = SeldonianAlgorithm(
            createRLSpec(data, policy, [constraint], [log["delta"]])
        ).run()
        return (np.exp(table) / np.exp(table).sum(1, keepdims=True)).tolist() if passed else None

    return call


answer(
    {
        "estimate": partial(estimate, objectives.IS_estimate),
        "weighted_estimate": partial(estimate, objectives.WIS_estimate),
        "per_decision_estimate": partial(estimate, objectives.PDIS_estimate),
        "t": t_bound,
        "improve": improve,
    }
)
