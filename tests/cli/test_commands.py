import json
import subprocess
import sys

import numpy as np
import pyarrow.csv
import pytest

from benchmarks.problems import Bandit
from distsafe.cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, means in (("good", [[0.2, 0.8], [0.7, 0.3]]), ("flat", [[0.5, 0.5], [0.5, 0.5]])):
        pyarrow.csv.write_csv(Bandit.of_means([0.5, 0.5], means).table(1500, rng), f"{name}.csv")

    def run(command):
        monkeypatch.setattr(sys, "argv", ["distsafe", *command.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_improve_evaluate_and_predict(cli):
    status, out, _ = cli("improve good.csv --return-range 0 1 --out result --json")
    assert status == 0
    assert json.loads(out).keys() >= {"certified", "gain_lower_bound", "gain_estimate", "delta"}
    assert "Left out" in cli("evaluate good.csv --return-range 0 1 --policy result")[1]
    assert cli("predict result good.csv --out probs.csv")[0] == 0
    better = pyarrow.csv.read_csv("probs.csv")["prob_1"].to_numpy() > 0.5
    assert np.array_equal(better, pyarrow.csv.read_csv("good.csv")["obs_context"].to_numpy() == 0)


def test_collect_stores_the_return_range(cli):
    assert cli("collect transit-small --episodes 30 --out log.csv")[0] == 0
    assert json.loads(cli("evaluate log.csv --policy uniform --json")[1])["return_range"] == [
        0,
        250,
    ]


def test_a_refusal_leaves_no_policy_and_keeps_the_earlier_result(cli, tmp_path):
    cli("improve good.csv --return-range 0 1 --out result")
    before = files_in(tmp_path / "result")
    status, out, _ = cli("improve flat.csv --return-range 0 1 --out result")
    assert status == 3
    assert "Not enough evidence" in out
    assert "episodes" in out.splitlines()[-1]
    assert "policy.safetensors" not in files_in(tmp_path / "result")
    assert files_in(tmp_path / "result/earlier/1") == {
        k: v for k, v in before.items() if k != ".lock"
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("good.csv", "return range is missing"),
        ("good.csv --return-range 0 0.5", "outside the declared return range"),
        ("good.csv --return-range 1 0", "lower first"),
        ("good.csv --return-range 0 1 --delta 0.9", "Delta"),
        ("good.csv --return-range 0 1 --delta nan", "Delta"),
        ("good.csv --return-range 0 1 --min-reward 0.5", "minimum reward"),
        ("good.csv --return-range 0 1 --discount 2", "discount"),
        ("good.csv --return-range 0 1 --margin -0.1", "margin"),
        ("good.csv --return-range 0 1 --cvar 5", "CVaR"),
        ("good.csv --return-range 0 1 --search hicolla", "'hicola'"),
        ("good.csv --return-range 0 1 --set fold=3", "'folds'"),
        ("good.csv --return-range 0 1 --seed -1", "seed"),
        ("good.csv --return-range 0 1 --workers -1", "workers"),
        ("good.csv --return-range 0 1 --no-rise late", "COLUMN:LO:HI"),
        ("good.csv --return-range 0 1 --column reward=clicks", "clicks"),
        ("good.csv --return-range 0 1 --incumbent nowhere", "nowhere"),
        ("absent.csv --return-range 0 1", "absent.csv"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_earlier_results(cli, tmp_path, arguments, cause):
    cli("improve good.csv --return-range 0 1 --out result")
    before = files_in(tmp_path / "result")
    status, out, error = cli(f"improve {arguments} --out result")
    assert (status, out) == (2, "")
    assert cause in error
    assert files_in(tmp_path / "result") == before


@pytest.mark.parametrize("arguments", ["--help", "evaluate log.csv --return-range 0 1"])
def test_light_commands_load_no_heavy_library(arguments, tmp_path):
    (tmp_path / "log.csv").write_text("action,reward,prob,target_prob\n0,1,0.5,0.9\n1,0,0.5,0.1\n")
    command = [sys.executable, "-X", "importtime", "-m", "distsafe", *arguments.split()]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "ray", "pandas", "numba", "matplotlib"}
