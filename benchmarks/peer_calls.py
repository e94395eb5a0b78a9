"""Hands logs to the peers' scripts, each run by its own interpreter, and reads their answers."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers import python_with

SCRIPTS = Path(__file__).with_name("peer_scripts")
_SHARED = ["numpy==2.4.6", "scipy==1.17.1"]
_TORCH = "torch==2.13.0"
# What each needs, and then what is installed without its own pins, which predate this Python.
PEERS: dict[str, tuple[list[str], list[str]]] = {
    "vw-estimators": ([*_SHARED, "vw-estimators==0.2.2"], []),
    "seldonian": (
        [*_SHARED, "autograd", "cma", "graphviz", "pandas", "scikit-learn", "tqdm"],
        ["seldonian-engine==0.8.11"],
    ),
    "scope-rl": (
        [*_SHARED, _TORCH, "d3rlpy==2.8.0", "seaborn", "pytorch-revgrad==0.2.0"],
        ["scope-rl==0.2.1"],
    ),
    "rllib": ([*_SHARED, _TORCH, "ray[rllib]==2.61.0"], []),
}


def ask(peer: str, jobs: Sequence[tuple[str, Mapping]], timed: bool) -> list[dict]:
    """For each (task, log), the task's `value`, and its `seconds` if it is timed."""
    python = python_with(peer, *PEERS[peer])
    with tempfile.TemporaryDirectory() as folder:
        files: dict[int, str] = {}
        for _, log in jobs:
            if id(log) not in files:
                files[id(log)] = f"{len(files)}.npz"
                np.savez(Path(folder, files[id(log)]), **log)
        asked = {"timed": timed, "jobs": [(task, files[id(log)]) for task, log in jobs]}
        Path(folder, "jobs.json").write_text(json.dumps(asked))
        script = SCRIPTS / f"with_{peer.replace('-', '_')}.py"
        done = subprocess.run([python, "-E", script], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr}")
        return json.loads(Path(folder, "answers.json").read_text())
