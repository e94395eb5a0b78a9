import numpy as np
import pyarrow as pa

import distsafe
from benchmarks.planning import CLICKS
from distsafe.api.improve import open_problem
from distsafe.certify.ledger import ledger_folder

RANGE = {"return_range": (0, 1)}


def test_plan_reads_no_test_reward_and_spends_nothing():
    columns = CLICKS.columns(4000, np.random.default_rng(0))
    with open_problem(pa.table(columns), RANGE) as (_, problem, _):
        searched = np.isin(columns["episode"], problem.search.ids.to_numpy())
    changed = columns | {"reward": np.where(searched, columns["reward"], 0)}
    assert distsafe.plan(pa.table(columns), **RANGE) == distsafe.plan(pa.table(changed), **RANGE)
    assert not ledger_folder().exists()


def test_plan_allows_for_earlier_attempts():
    log = CLICKS.table(6000, np.random.default_rng(1))
    before = distsafe.plan(log, margin=0.001, **RANGE)
    distsafe.improve(log, **RANGE)
    repeat, after = distsafe.plan(log, **RANGE), distsafe.plan(log, margin=0.001, **RANGE)
    assert (before["attempt"], repeat["attempt"], after["attempt"]) == (1, 1, 2)
    assert after["chance"] < before["chance"]
    assert after["episodes_needed"] > before["episodes_needed"]
    assert distsafe.improve(log, margin=0.001, **RANGE)["delta_spent"] == after["delta_available"]


def test_a_hopeless_log_gets_its_reason():
    result = distsafe.plan(CLICKS.table(8, np.random.default_rng(0)), **RANGE)
    assert result["chance"] == 0 and "Too few" in result["reason"]
