"""`improve` against the Seldonian engine's whole algorithm. See docs/peers.md."""

import os
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

import distsafe
from benchmarks.peer_calls import ask
from benchmarks.peer_scripts.answering import timed
from benchmarks.problems import Bandit
from benchmarks.timing import row
from distsafe.policies.network import load_policy
from distsafe.seeds import stream

DELTA, ROWS = 0.1, (500, 5_000)
MEANS = np.array([[0.2, 0.5, 0.8], [0.8, 0.2, 0.5], [0.5, 0.8, 0.2]])
PROBLEM = Bandit.of_means(np.full(3, 1 / 3), MEANS)


def our_gain(table: pa.Table) -> float:
    """Each call has a new ledger, since a second test on one log would get less of delta."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, DISTSAFE_STATE=folder):
        out = Path(folder, "result")
        certified = distsafe.improve(table, return_range=(0, 1), delta=DELTA, out=out)["certified"]
        return PROBLEM.gain(load_policy(out)[0]) if certified else 0.0


def measure() -> list[dict]:
    logs = [PROBLEM.columns(rows, stream(0, "peer improve", rows), whole=False) for rows in ROWS]
    known = {"delta": DELTA, "logger_value": MEANS.mean()}
    jobs = [
        ("improve", {**log, **known, "state": log["obs_context"], "lengths": np.ones(rows, int)})
        for log, rows in zip(logs, ROWS, strict=True)
    ]
    figures = []
    for rows, log, theirs in zip(ROWS, logs, ask("seldonian", jobs, timed=True), strict=True):
        ours = timed(partial(our_gain, pa.table(log)))
        their_policy = PROBLEM.logger if theirs["value"] is None else theirs["value"]
        their_gain = float(((their_policy - PROBLEM.logger) * MEANS).sum(axis=1).mean())
        figures.append(
            row(
                f"{rows:,} rows: speed of improve over the Seldonian engine",
                theirs["seconds"] / ours["seconds"],
                2.0,
                seconds={"distsafe": ours["seconds"], "seldonian": theirs["seconds"]},
                true_gain={"distsafe": ours["value"], "seldonian": their_gain},
            )
        )
    return figures
