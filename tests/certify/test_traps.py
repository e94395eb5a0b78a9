"""The ways in which an ordinary user could get a false certificate."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest

import distsafe
from benchmarks.problems import Bandit, wide_bandit
from distsafe.certify.fingerprints import Sketch
from distsafe.certify.ledger import share_of_delta
from distsafe.errors import InputError
from distsafe.logs.source import open_log
from distsafe.policies.heads import Categorical
from distsafe.policies.network import load_policy
from distsafe.search.gradient import Gradient
from distsafe.search.search import Proposal, Search

EASY = Bandit.of_means([0.5, 0.5], [[0.2, 0.8], [0.7, 0.3]])
UNIT = {"return_range": (0, 1)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_distinct_candidates_share_one_delta_and_a_repeat_is_free(rng):
    log = EASY.table(2000, rng)
    results = [distsafe.improve(log, seed=seed, **UNIT) for seed in (0, 1, 0, 2)]
    assert [result["attempt"] for result in results] == [1, 2, 1, 3]
    assert [r["delta_spent"] for r in results[:2]] == pytest.approx([0.08, 0.01])
    assert results[0] == results[2]
    assert sum(map(share_of_delta, range(1, 10_000))) < 1


@pytest.mark.parametrize("change", ["append", "trim", "shuffle", "shuffle and trim", "new reward"])
def test_the_ledger_knows_a_changed_log(change, rng):
    log = wide_bandit(0, 900, whole=True)[0].select([0, 1, *range(64, 77)])
    distsafe.improve(log.slice(0, 800), **UNIT)
    changed = {
        "append": log,
        "trim": log.slice(0, 799),
        "shuffle": log.take(rng.permutation(800)),
        "shuffle and trim": log.take(rng.permutation(800)[:700]),
        "new reward": log.set_column(3, "reward", pa.array(log["reward"].to_numpy() / 2)),
    }[change]
    assert distsafe.improve(changed, **UNIT)["attempt"] == 2


def test_a_new_log_that_uses_the_same_ids_has_a_delta_of_its_own(rng):
    logs = [EASY.table(2000, rng).drop_columns("episode") for _ in range(3)]
    assert [distsafe.improve(log, **UNIT)["attempt"] for log in logs] == [1, 1, 1]


def test_evaluate_leaves_out_what_the_policy_was_searched_on(rng, tmp_path):
    log = wide_bandit(1, 3000, whole=True)[0]
    result = distsafe.improve(log, out=tmp_path, **UNIT)
    for same in (log, log.take(rng.permutation(3000))):
        assert (
            distsafe.evaluate(same, policy=tmp_path, **UNIT)["episodes"] == result["test_episodes"]
        )
    fresh = wide_bandit(2, 3000, whole=True)[0]
    assert distsafe.evaluate(fresh, policy=tmp_path, **UNIT)["episodes"] == 3000


def test_evaluate_refuses_when_it_cannot_tell_which_episodes_those_are(rng, tmp_path):
    log = EASY.table(2000, rng).drop_columns("episode")
    distsafe.improve(log, out=tmp_path, **UNIT)
    with pytest.raises(InputError, match="searched on"):
        distsafe.evaluate(log.sort_by("reward"), policy=tmp_path, **UNIT)


@pytest.mark.parametrize("means", [[[0.9] * 3, [0.9] * 3], [[0.99] * 3, [0.01] * 3]])
def test_rounded_propensities_show_no_gain_where_there_is_none(means, rng):
    logger = np.array([[1 / 3] * 3, [1 / 6, 1 / 6, 2 / 3]])
    columns = Bandit.of_means(logger, means).columns(200_000, rng, whole=False)
    log = pa.table(columns | {"prob": columns["prob"].round(2)})
    assert distsafe.evaluate(log, policy="uniform", **UNIT)["gain_lower_bound"] < 0
    result = distsafe.improve(log, **UNIT)
    assert not result["certified"]
    assert "contradict" not in result["reason"]


def test_a_learning_logger_is_judged_as_it_acted_last(rng, tmp_path):
    early, late = (Bandit.of_means([1 - p, p], [0.2, 0.8]) for p in (0.5, 0.98))
    log = pa.concat_tables([early.table(1600, rng), late.table(2400, rng)])
    log = log.append_column("time", pa.array(np.arange(4000.0)))
    result = distsafe.improve(log, out=tmp_path, **UNIT)
    assert result["search_episodes"] == 1600
    assert result["gain_lower_bound"] <= 0.02 * 0.6


def test_an_incumbent_is_the_one_to_beat(rng, tmp_path):
    first = distsafe.improve(EASY.table(3000, rng), out=tmp_path / "a", **UNIT)
    result = distsafe.improve(EASY.table(3000, rng), incumbent=tmp_path / "a", **UNIT)
    assert first["gain_lower_bound"] > 0.15
    assert result["gain_lower_bound"] <= 0.25 - EASY.gain(load_policy(tmp_path / "a")[0])


def test_a_customers_episodes_count_as_one(rng):
    columns = EASY.columns(4000, rng)
    assert distsafe.improve(pa.table(columns), **UNIT)["certified"]
    result = distsafe.improve(pa.table(columns | {"unit": np.arange(4000) // 200}), **UNIT)
    assert not result["certified"]
    assert result["search_episodes"] % 200 == 0


def test_episodes_cut_off_by_the_export_are_refused(rng):
    ends = {"episode": np.arange(99) // 2, "terminated": np.arange(99) % 2 == 1}
    with pytest.raises(InputError, match="49"):
        distsafe.improve(pa.table(EASY.columns(99, rng) | ends), return_range=(0, 2))


def test_copied_rows_are_not_new_evidence():
    log = wide_bandit(0, 600, whole=True)[0]
    with pytest.raises(InputError, match="exactly 2 times"):
        distsafe.improve(pa.concat_tables([log, log.slice(300)]), **UNIT)


def test_propensities_that_the_data_contradict_yield_no_certificate(rng):
    wrong = {"prob_0": np.full(3000, 0.7), "prob_1": np.full(3000, 0.3)}
    log = pa.table(EASY.columns(3000, rng) | wrong)
    assert "contradict" in distsafe.improve(log, **UNIT)["reason"]
    assert not distsafe.evaluate(log, policy="uniform", **UNIT)["guaranteed"]


def test_a_deterministic_logger_holds_no_evidence(rng):
    log = Bandit.of_means(np.eye(2), [[0.2, 0.8], [0.7, 0.3]]).table(500, rng, whole=False)
    assert "no evidence about other actions" in distsafe.improve(log, **UNIT)["reason"]


def test_estimated_propensities_are_never_certified(rng, tmp_path):
    log = EASY.table(3000, rng, whole=False).drop_columns("prob")
    result = distsafe.improve(log, estimate_propensities=True, out=tmp_path, **UNIT)
    assert result["gain_lower_bound"] > 0.1
    assert not result["certified"]
    assert not (tmp_path / "policy.safetensors").exists()


def test_sorting_a_log_with_ids_changes_nothing(rng):
    log = EASY.table(2000, rng)
    assert distsafe.improve(log, **UNIT) == distsafe.improve(log.sort_by("reward"), **UNIT)


def test_new_rewards_in_a_new_order_do_not_change_what_is_left_out(rng, tmp_path):
    log = wide_bandit(1, 3000, whole=True)[0]
    result = distsafe.improve(log, out=tmp_path, **UNIT)
    changed = log.set_column(65, "reward", pa.array(log["reward"].to_numpy() * 100))
    found = distsafe.evaluate(
        changed.take(rng.permutation(3000)), policy=tmp_path, return_range=(0, 100)
    )
    assert found["episodes"] == result["test_episodes"]


def test_the_same_customers_next_month_are_left_out_whatever_they_got(rng, tmp_path):
    bandit, income = Bandit.of_means([0.8, 0.2], [0.5, 0.8]), rng.normal(size=4000)
    first, second = (pa.table(bandit.columns(4000, rng) | {"obs_income": income}) for _ in range(2))
    result = distsafe.improve(first, out=tmp_path, **UNIT)
    found = distsafe.evaluate(second, policy=tmp_path, **UNIT)
    assert found["episodes_left_out"] == result["search_episodes"]
    assert found["mean_weight"] == pytest.approx(1, abs=0.1)


def test_the_next_policys_log_is_not_taken_for_the_old_one(rng, tmp_path):
    old, new = (Bandit.of_means([1 - p, p], np.tile([0.2, 0.8], (1000, 1))) for p in (0.1, 0.9))
    assert distsafe.improve(old.table(20_000, rng), out=tmp_path, **UNIT)["certified"]
    log = new.table(4000, rng)
    assert distsafe.evaluate(log, policy=tmp_path, **UNIT)["episodes"] == 4000
    assert distsafe.improve(log, **UNIT)["attempt"] == 1


@pytest.mark.parametrize("dropped", [[0], [3000], range(0, 4000, 5)])
def test_rows_dropped_from_a_log_of_alike_episodes_are_noticed(dropped, rng, tmp_path):
    bandit = Bandit.of_means([0.5, 0.5], np.tile([0.3, 0.7], (200, 1)))
    log = bandit.table(4000, rng).drop_columns("episode")
    assert distsafe.improve(log, out=tmp_path, **UNIT)["certified"]
    shorter = log.take(np.delete(np.arange(4000), dropped))
    with pytest.raises(InputError, match="searched on"):
        distsafe.evaluate(shorter, policy=tmp_path, **UNIT)
    assert distsafe.improve(shorter, **UNIT)["attempt"] == 2
    fresh = bandit.table(4000, rng).drop_columns("episode")
    assert distsafe.evaluate(fresh, policy=tmp_path, **UNIT)["episodes"] == 4000


def test_independent_logs_are_not_taken_for_one_another(rng):
    for contexts, lean in [(1, 0.5), (1, 0.995), (3, 0.9), (300, 0.5), (5000, 0.5)]:
        bandit = Bandit.of_means([lean, 1 - lean], np.full((contexts, 2), 0.5))
        sketches = []
        for rows in [2000] * 6 + [700, 9000]:
            with open_log(bandit.table(rows, rng).drop_columns("episode")) as source:
                sketches.append(Sketch.of(source.read_all(), ["obs_context"]))
        assert not any(a.overlaps(b) or a.resembles(b) for a, b in permutations(sketches, 2))


def test_a_done_column_without_ids_is_not_read_as_a_bandit_log(rng):
    log = pa.table(EASY.columns(100, rng) | {"done": np.arange(100) % 2}).drop_columns("episode")
    with pytest.raises(InputError, match="episode"):
        distsafe.improve(log, **UNIT)


def test_the_split_never_cuts_through_one_date(rng):
    dates = np.repeat(["2024-03-01", "2024-03-02", "2024-03-03"], [1000, 1500, 1500])
    result = distsafe.improve(pa.table(EASY.columns(4000, rng) | {"time": dates}), **UNIT)
    assert (result["search_episodes"], result["test_episodes"]) == (1000, 3000)
    assert not any("learn" in assumption for assumption in result["assumptions"])


def test_episodes_that_run_into_the_test_period_are_not_searched_on(rng):
    episode, step = np.divmod(np.arange(4000), 2)
    timed = {"episode": episode, "time": episode + 100 * step}
    result = distsafe.improve(pa.table(EASY.columns(4000, rng) | timed), return_range=(0, 2))
    assert (result["search_episodes"], result["test_episodes"]) == (700, 1200)
    assert any("each ended before the next" in assumption for assumption in result["assumptions"])


def test_on_a_single_date_only_a_steady_logger_is_certified(rng):
    drifting = [Bandit.of_means([1 - p, p], [0.2, 0.8]).table(2000, rng) for p in (0.3, 0.5)]
    steady, drifting = (
        log.append_column("time", pa.array(np.zeros(4000)))
        for log in (EASY.table(4000, rng), pa.concat_tables(drifting))
    )
    assert (
        "The logger did not learn from these episodes."
        in (distsafe.improve(steady, **UNIT)["assumptions"])
    )
    assert "finer times" in distsafe.improve(drifting, **UNIT)["reason"]
    assert distsafe.improve(drifting, columns={"time": ""}, **UNIT)["certified"]


class _EditsItsIncumbent(Search):
    def propose(self, task):
        original = task.incumbent.with_parameters(task.incumbent.parameters.copy())
        task.incumbent.parameters[:] *= -1
        return Proposal.of([original], task.log)


def test_a_search_cannot_weaken_the_incumbent_that_it_must_beat(rng, tmp_path):
    assert distsafe.improve(EASY.table(3000, rng), out=tmp_path, **UNIT)["certified"]
    log, search = EASY.table(3000, rng), _EditsItsIncumbent()
    assert not distsafe.improve(log, incumbent=tmp_path, search=search, **UNIT)["certified"]


class _Sharper(Categorical):
    def probs(self, outputs):
        return super().probs(100 * outputs)


class _BringsItsOwnHead(Search):
    extra: int = 0

    def propose(self, task):
        (step, *_), size = Gradient().propose(task).candidates, task.incumbent.architecture.size
        parameters = np.resize(step.policy.parameters, size + self.extra)
        return Proposal.of([replace(step.policy, head=_Sharper(), parameters=parameters)], task.log)


def test_the_policy_that_is_tested_is_the_one_that_is_saved(rng, tmp_path):
    log = EASY.table(20_000, rng)
    with pytest.raises(InputError, match="fit its architecture"):
        distsafe.improve(log, search=_BringsItsOwnHead(extra=1), **UNIT)
    result = distsafe.improve(log, search=_BringsItsOwnHead(), out=tmp_path, **UNIT)
    assert 0 < result["gain_lower_bound"] <= EASY.gain(load_policy(tmp_path)[0])


def test_a_time_that_could_be_a_duration_must_be_confirmed_or_left_out(rng):
    columns = EASY.columns(2000, rng)
    log = pa.table(columns | {"time": rng.exponential(30, 2000) * (1 + 3 * columns["reward"])})
    with pytest.raises(InputError, match="could be durations"):
        distsafe.improve(log, **UNIT)
    assert distsafe.improve(log, columns={"time": ""}, **UNIT)["split"]["time"] is None
    confirmed = distsafe.improve(log, columns={"time": "time"}, **UNIT)
    assert any("not how long it took" in line for line in confirmed["assumptions"])


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.float64])
def test_ids_that_single_precision_would_change_are_refused(kind, rng):
    users = (30_000_000 + rng.integers(1000, size=200)).astype(kind)
    with pytest.raises(InputError, match=r"'obs_user' has 3000.*single precision"):
        distsafe.improve(pa.table(EASY.columns(200, rng) | {"obs_user": users}), **UNIT)


def test_a_rule_sees_decimals_as_they_were_written(rng):
    columns = Bandit.of_means([0.5, 0.5], [0.0, 1.0]).columns(400, rng)
    rule = distsafe.ForeignPolicy(
        lambda seen: 1 * (seen["obs_share"].astype(float) >= 0.7), outputs="actions", by_name=True
    )
    log = pa.table(columns | {"obs_share": np.full(400, 0.7)})
    assert distsafe.evaluate(log, policy=rule, **UNIT)["weighted_estimate"] == 1


def test_a_gain_in_cvar_is_found_where_the_loggers_cvar_is_the_lowest_return(rng):
    bandit = Bandit.of_means([0.5, 0.5], [0.05, 0.8])
    result = distsafe.improve(bandit.table(2000, rng), cvar=0.5, **UNIT)
    assert result["certified"] and 0.2 < result["gain_lower_bound"] < 0.6


def test_a_cvar_that_cannot_rise_gets_no_impossible_figure(rng):
    clicks = Bandit.of_means([0.5, 0.5], [0.2, 0.4])
    result = distsafe.improve(clicks.table(2000, rng), cvar=0.1, **UNIT)
    assert not result["certified"] and result["gain_estimate"] == 0
