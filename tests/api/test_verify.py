import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import distsafe
from benchmarks.problems import Bandit
from distsafe.certify.ledger import ledger_folder
from distsafe.policies.network import POLICY_FILE, load_policy

BANDIT = Bandit.of_means([0.5, 0.5], [[0.2, 0.8], [0.7, 0.3]])
COLUMNS = BANDIT.columns(3000, np.random.default_rng(0))
LOG = pa.table(COLUMNS)


@pytest.fixture
def result(tmp_path):
    for margin in (0.01, 0.0):
        distsafe.improve(LOG, return_range=(0, 1), margin=margin, out=tmp_path / "result")
    return tmp_path / "result"


def differences(result, log=LOG, **options):
    found = distsafe.verify(result, log, **options)
    assert found["verified"] == (found["claim"] is not None) == (not found["differences"])
    return " ".join(found["differences"])


def test_a_second_attempt_verifies_in_any_row_order_without_the_ledger(result):
    shutil.rmtree(ledger_folder())
    assert not differences(result, LOG.take(np.random.default_rng(1).permutation(3000)))
    assert not ledger_folder().exists()


def test_a_changed_log_is_detected(result):
    for name, change in (
        ("reward", lambda r: 1 - r),
        ("reward", lambda r: 5),
        ("obs_context", lambda c: 9),
    ):
        column = COLUMNS[name].copy()
        column[17] = change(column[17])
        assert "log" in differences(result, pa.table(COLUMNS | {name: column}))
    assert "The log is not" in differences(result, LOG.slice(1))


def test_a_changed_policy_is_detected(result):
    policy, attached = load_policy(result)
    policy.with_parameters(policy.parameters * 1.001).save(result / POLICY_FILE, attached)
    assert "The policy is not" in differences(result)
    policy.save(result / POLICY_FILE)
    assert "searched on" in differences(result)
    (result / POLICY_FILE).write_bytes(b"damaged")
    assert "Cannot read" in differences(result)


def test_a_changed_certificate_is_detected(result):
    file = result / "certificate.json"
    stated = json.loads(file.read_text())
    design = stated["method"]["designs"][0]
    for change in (
        {"gain_lower_bound": stated["gain_lower_bound"] * 1.001},
        {"gain_estimate": 0.9},
        {"claim": stated["claim"].replace("90%", "99%")},
        {"delta": 0.01},
        {"attempt": 1},
        {"attempt": 0},
        {"test_episodes": 10**6},
        {"assumptions": stated["assumptions"][1:]},
        {"goal": stated["goal"] | {"margin": 0.9}},
        {"goal": None},
        {"split": {"draw": 0.2, "time": None}},
        {"split": {"draw": 0.0, "time": None}},
        {"method": stated["method"] | {"designs": [design | {"bet": 2}]}},
        {"comparison": stated["comparison"] | {"changed_share": 0.01}},
    ):
        file.write_text(json.dumps(stated | change))
        assert differences(result), change


def test_goals_reading_options_and_incumbents_are_restored(tmp_path):
    renamed = {"item" if name == "action" else name: v for name, v in COLUMNS.items()}
    log = pa.table(renamed | {"late": 1 - COLUMNS["reward"], "time": np.arange(3000)})
    aim = {"return_range": (0, 1), "columns": {"action": "item"}, "out": tmp_path / "out"}

    def incumbent(x):
        return np.tile([0.6, 0.4], (len(x), 1))

    assert distsafe.improve(log, cvar=0.8, **aim)["certified"]
    assert not differences(aim["out"], log)
    late = [distsafe.Condition("late", 0, 1)]
    assert distsafe.improve(log, floor=0.4, conditions=late, incumbent=incumbent, **aim)[
        "certified"
    ]
    assert not differences(aim["out"], log, incumbent=incumbent)
    assert "The incumbent is not" in differences(aim["out"], log, incumbent="uniform")
    with pytest.raises(distsafe.InputError, match="--incumbent"):
        distsafe.verify(aim["out"], log)


def test_a_refusal_does_not_verify(tmp_path):
    distsafe.improve(LOG, return_range=(0, 1), margin=0.9, out=tmp_path / "out")
    assert "refusal" in differences(tmp_path / "out")
