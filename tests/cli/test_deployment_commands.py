import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
from typer.testing import CliRunner

from benchmarks.problems import Bandit
from distsafe.cli.main import app


def run(command):
    """The exit status and the JSON, after checking that the summary comes with the same status."""
    plain, as_json = (
        CliRunner().invoke(app, command + flag, catch_exceptions=False) for flag in ("", " --json")
    )
    assert plain.stdout.strip() and plain.exit_code == as_json.exit_code
    return as_json.exit_code, json.loads(as_json.stdout)


def test_statuses_and_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = Bandit.of_means([0.5, 0.5], [[0.2, 0.8], [0.7, 0.3]]).columns(
        1500, np.random.default_rng(0), whole=False
    )
    pyarrow.csv.write_csv(pa.table(columns), "log.csv")
    pyarrow.csv.write_csv(pa.table(columns | {"prob": np.ones(1500)}), "certain.csv")
    for command, status, key, value in (
        ("check log.csv", 0, "usable", True),
        ("check certain.csv", 3, "usable", False),
        ("plan log.csv --return-range 0 1", 0, "attempt", 1),
        ("plan certain.csv --return-range 0 1", 0, "chance", 0),
        ("improve log.csv --return-range 0 1 --out out", 0, "certified", True),
        ("verify out log.csv", 0, "verified", True),
        ("verify out certain.csv", 3, "verified", False),
        ("export out --out policy.onnx", 0, "inputs", ["obs_context"]),
        ("report out", 0, "sections", ["certificate"]),
        ("monitor log.csv --return-range 0 1 --level 0.4", 0, "alarm", False),
        ("monitor log.csv --return-range 0 1 --level 0.6", 4, "alarm", True),
    ):
        found_status, found = run(command)
        assert (found_status, found[key]) == (status, value), command
