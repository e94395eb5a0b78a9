"""RLlib's estimators on a batch in memory, which needs no Ray cluster and starts none."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import ray
from answering import answer
from ray.rllib.offline.estimators import ImportanceSampling, WeightedImportanceSampling
from ray.rllib.policy.sample_batch import SampleBatch

# The observations are the target's log-probabilities, so no time goes on a network.
POLICY = SimpleNamespace(config={}, compute_log_likelihoods=lambda obs_batch, **_: obs_batch)


def estimate(kind, log):
    episode = np.repeat(np.arange(len(log["lengths"])), log["lengths"])
    batch = SampleBatch(
        obs=np.log(log["target_prob"]),
        actions=np.zeros(len(episode), int),
        rewards=log["reward"],
        action_prob=log["prob"],
        eps_id=episode,
    )
    estimator, episodic = kind(POLICY, gamma=1.0), log["lengths"].max() > 1
    return lambda: estimator.estimate(batch, split_batch_by_episode=episodic)["v_target"]


answer(
    {
        "per_decision_estimate": partial(estimate, ImportanceSampling),
        "weighted_estimate": partial(estimate, WeightedImportanceSampling),
    }
)
assert not ray.is_initialized()
