"""A policy's action probabilities for rows of observations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe.api.inputs import known_policy, options_for
from distsafe.logs.options import LogOptions
from distsafe.logs.source import read_observations
from distsafe.logs.writing import write_table
from distsafe.policies.heads import Gaussian
from distsafe.policies.network import NetworkPolicy


def predict(
    policy: Any,
    table: Any,
    *,
    out: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> pa.Table:
    """`prob_k` for the policy's k-th action, or `mean_k` and `std_k` where it is continuous."""
    actor = known_policy(policy).policy
    observations, mask = read_observations(table, options_for(actor, LogOptions(columns or {})))
    if isinstance(actor, NetworkPolicy) and isinstance(actor.head, Gaussian):
        means, spreads = actor.head.moments(actor.outputs(observations))
        matrices = {"mean": means, "std": spreads}
    else:
        matrices = {"prob": actor.probs(observations, mask)}
    predicted = pa.table(
        {
            f"{stem}_{number}": np.ascontiguousarray(column)
            for stem, matrix in matrices.items()
            for number, column in enumerate(matrix.T)
        }
    )
    if out is not None:
        write_table(predicted, out)
    return predicted
