"""Small commands against the bare import of the libraries that they need."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.problems import Bandit
from benchmarks.timing import row, seconds
from distsafe.seeds import stream

ROUNDS = 7
_EVALUATING = "typer, rich.progress, numpy, pyarrow.compute, pyarrow.parquet, scipy.special"
CASES = {
    "--help": ("--help", "typer, typer.rich_utils"),
    "evaluate with target_prob": ("evaluate chosen.parquet --return-range 0 1", _EVALUATING),
    "evaluate with whole distributions": (
        "evaluate whole.parquet --return-range 0 1",
        f"{_EVALUATING}, numba",
    ),
}


def write_logs(folder: Path) -> None:
    problem, rng = Bandit.of_means([0.5, 0.5], [0.3, 0.7]), stream(0, "startup")
    chosen, whole = (problem.columns(1000, rng, whole) for whole in (False, True))
    chosen["target_prob"] = 0.25 + 0.5 * chosen["action"]
    whole |= {"target_prob_0": [0.25] * 1000, "target_prob_1": [0.75] * 1000}
    pq.write_table(pa.table(chosen), folder / "chosen.parquet")
    pq.write_table(pa.table(whole), folder / "whole.parquet")


def measure() -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_logs(Path(folder))

        def python(*arguments: str) -> str:
            command = [sys.executable, *arguments]
            # An installed package has its bytecode, as the libraries do.
            variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
            return subprocess.check_output(
                command, cwd=folder, env=variables, stderr=subprocess.STDOUT, text=True
            )

        for name, (arguments, libraries) in CASES.items():
            ours = ["-m", "distsafe", *arguments.split()]
            lines = python("-X", "importtime", *ours).splitlines()
            loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
            if unused := {library.partition(".")[0] for library in libraries.split(", ")} - loaded:
                raise RuntimeError(f"{name} does not need {unused}. Drop that from the baseline.")
            # In turns, so that a busy spell slows both.
            calls = partial(python, *ours), partial(python, "-c", f"import {libraries}")
            turns = [[seconds(call, 1) for call in calls] for _ in range(ROUNDS)]
            command, imports = map(min, zip(*turns, strict=True))
            times = {"seconds": command, "import_seconds": imports, "libraries": libraries}
            rows += [
                row(f"{name}: loads neither torch nor Ray", not loaded & {"torch", "ray"}, 1.0),
                row(f"{name}: its imports' time over its own", imports / command, 0.5, **times),
            ]
    return rows
