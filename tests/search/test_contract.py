"""What every registered search owes `distsafe.improve`."""

from importlib.metadata import entry_points

import pytest

import distsafe
from distsafe.logs.writing import write_log
from distsafe.plugins import SEARCHES
from distsafe.policies.network import load_policy
from tests.baselines import tasks

NAMES = sorted(e.name for e in entry_points(group=SEARCHES) if e.dist.name == "distsafe")
_BRIEF = {"steps": 120, "hidden": (16,), "batch_size": 64, "learning_rate": 0.01, "tau": 0.1}
QUICK = {
    "hicola": {"candidates": 60},
    "daedalus": {"dimensions": 4, "evaluations": 60},
    "iql": _BRIEF,
    "cql": _BRIEF,
    "td3bc": {"steps": 300, "batch_size": 64},  # A high rate saturates its actor too early.
}


def improve(name, log, folder, result="result"):
    write_log(log, folder / f"{result}.parquet", (0, 1), None)
    path, out = folder / f"{result}.parquet", folder / result
    return distsafe.improve(path, out=out, search=name, settings=QUICK.get(name), delta=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_a_search_earns_a_true_and_repeatable_certificate_in_silence(
    name, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    first, again = (improve(name, tasks.detour_log(3000), tmp_path, out) for out in "ab")
    assert first["certified"] and first["search"]["name"] == name
    gain = tasks.detour().exact_value(load_policy(tmp_path / "a")[0]) - 5 / 18
    assert 0 < first["gain_lower_bound"] <= gain
    assert (again["policy_sha256"], again["attempt"]) == (first["policy_sha256"], 1)
    assert capfd.readouterr() == ("", "")
    assert {path.stem for path in tmp_path.iterdir()} == {"a", "b", "state"}


@pytest.mark.parametrize("name", [name for name in NAMES if name != "spibb"])
def test_a_search_improves_continuous_actions(name, tmp_path):
    certificate = improve(name, tasks.dial_log(4000), tmp_path)
    gain = tasks.dial_value(load_policy(tmp_path / "result")[0]) - tasks.DIAL_LOGGER_VALUE
    assert 0 < certificate["gain_lower_bound"] <= gain
