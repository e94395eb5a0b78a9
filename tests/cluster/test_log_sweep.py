import json

import pyarrow.parquet as pq
import pytest
import yaml

import distsafe
from distsafe.errors import InputError

GRID = {"folds": [2, 3], "judging_trace": [0.5, 0.9]}


def write_sweep(folder, episodes, **keys):
    distsafe.collect("transit-small", episodes=episodes, out=folder / "log.parquet")
    described = {"algorithm": "gradient", "log": "log.parquet", "grid": GRID, **keys}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(described))
    return folder / "sweep.yaml"


def test_only_the_winner_is_tested(local_ray, tmp_path):
    file, out = write_sweep(tmp_path, 3000, improve={"delta": 0.2}), tmp_path / "out"
    summary = distsafe.sweep(file, out)
    table = pq.read_table(out / "results.parquet")
    assert (summary["trials"], summary["failed"], summary["certified"]) == (4, 0, True)
    assert summary["winner"]["value"] == max(table["score"].to_pylist())
    assert len(set(table["score"].to_pylist())) > 1
    assert (out / "winner" / "policy.safetensors").exists()

    # The ledger would number any other candidate's test above 1.
    settings = summary["winner"]["settings"]
    alone = distsafe.improve(tmp_path / "log.parquet", settings=settings, delta=0.2)
    assert json.loads(json.dumps(alone)) == summary["certificate"]
    assert alone["attempt"] == 1
    assert distsafe.improve(tmp_path / "log.parquet", seed=1, delta=0.2)["attempt"] == 2

    assert distsafe.sweep(file, out) == summary
    with pytest.raises(InputError, match="The log has changed"):
        distsafe.sweep(write_sweep(tmp_path, 2999, improve={"delta": 0.2}), out)


def test_a_tiny_log_gets_an_honest_answer_without_a_search(tmp_path):
    summary = distsafe.sweep(write_sweep(tmp_path, 5), tmp_path / "out")
    assert (summary["trials"], summary["certified"]) == (0, False)
    assert "Too few" in summary["certificate"]["reason"]


def test_a_mistyped_option_is_named(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'return_range'"):
        distsafe.sweep(write_sweep(tmp_path, 5, improve={"range": [0, 1]}), tmp_path / "out")
