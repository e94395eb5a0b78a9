"""A policy's action probabilities for rows of observations."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe.api.inputs import known_policy, options_for, refuse_overwriting, refuse_replacing
from distsafe.limits import ACTIONS
from distsafe.logs.log import Label
from distsafe.logs.options import LogOptions
from distsafe.logs.source import read_observations
from distsafe.logs.writing import write_table
from distsafe.policies.heads import Gaussian
from distsafe.policies.network import NetworkPolicy

_PREDICTED = re.compile(r"(prob|mean|std)_\d+")


def predict(
    policy: Any,
    table: Any,
    *,
    out: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> pa.Table:
    """`prob_k` for action k (for the k-th, if they are names); if continuous, `mean_k`, `std_k`."""
    refuse_overwriting(out, table, "observations")
    refuse_replacing(out, lambda head: all(map(_PREDICTED.fullmatch, head.column_names)))
    actor = known_policy(policy).policy
    observations, mask = read_observations(table, options_for(actor, LogOptions(columns or {})))
    if isinstance(actor, NetworkPolicy) and isinstance(actor.head, Gaussian):
        means, spreads = actor.head.moments(actor.outputs(observations))
        matrices = {"mean": means, "std": spreads}
    else:
        matrices = {"prob": _by_number(actor.probs(observations, mask), actor.space.labels)}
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


def _by_number(probs: np.ndarray, labels: Sequence[Label]) -> np.ndarray:
    """Numbered actions keep their numbers, and those that the policy lacks get probability 0."""
    numbers = [label for label in labels if isinstance(label, int) and 0 <= label < ACTIONS]
    if not numbers or len(numbers) < len(labels):
        return probs
    placed = np.zeros((len(probs), max(numbers) + 1))
    placed[:, numbers] = probs
    return placed
