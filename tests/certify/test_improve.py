import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import distsafe
from benchmarks.power import simulated
from benchmarks.problems import Bandit, wide_bandit
from distsafe.logs.observations import Observations
from distsafe.policies.network import load_policy
from distsafe.policies.policy import draw

UNIT = {"return_range": (0, 1)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def certified(log, tmp_path, **options):
    result = distsafe.improve(log, out=tmp_path, **options)
    assert result["certified"], result["reason"]
    return result["gain_lower_bound"], load_policy(tmp_path)[0]


def test_a_real_gain_on_transit_in_eight_seeds_of_ten(tmp_path):
    make, real = simulated("transit-benchmark", 3000), 0
    for seed in range(20, 30):
        log, declared, true_gain = make(seed)
        if distsafe.improve(log, out=tmp_path, **declared)["certified"]:
            real += true_gain(load_policy(tmp_path)[0]) > 0
    assert real >= 8


def test_a_real_gain_on_sepsis(tmp_path):
    log, declared, true_gain = simulated("sepsis", 30_000)(11)
    bound, policy = certified(log, tmp_path, **declared)
    assert 0 < bound <= true_gain(policy)


@pytest.mark.parametrize("whole", [True, False])
def test_a_real_gain_on_a_wide_bandit(whole, tmp_path):
    log, declared, true_gain = wide_bandit(11, 3000, whole)
    bound, policy = certified(log, tmp_path, **declared)
    assert 0 < bound <= true_gain(policy)


@pytest.mark.parametrize("search", ["gradient", "hicola"])
def test_continuous_actions(search, rng, tmp_path):
    def payoff(seen, action):
        return np.exp(-((action - 5 - 0.1 * seen) ** 2) / 0.02)

    seen, action = rng.normal(size=3000), rng.normal(5, 0.2, 3000)
    columns = {"obs_0": seen, "action_0": action, "prob": stats.norm.pdf(action, 5, 0.2)}
    log = pa.table(columns | {"reward": payoff(seen, action)})
    bound, policy = certified(log, tmp_path, search=search, **UNIT)
    fresh = rng.normal(size=50_000)
    chosen = policy.sample(Observations.of_matrix(fresh[:, None]), rng)[0][:, 0]
    assert 0 < bound <= np.mean(payoff(fresh, chosen) - payoff(fresh, rng.normal(5, 0.2, 50_000)))


@pytest.mark.parametrize("search", ["gradient", "hicola"])
def test_masked_actions_are_never_chosen(search, rng, tmp_path):
    mask = np.column_stack([np.ones((2000, 2), bool), rng.random(2000) < 0.5])
    probs = mask / mask.sum(axis=1, keepdims=True)
    action = draw(probs, rng)
    columns = {"obs_0": rng.normal(size=2000), "action": action, "reward": action / 2}
    log = pa.table(columns | {"mask": mask.tolist(), "probs": probs.tolist()})
    certified(log, tmp_path, search=search, **UNIT)
    with pytest.raises(distsafe.InputError, match="mask"):
        distsafe.predict(tmp_path, log.drop_columns("mask"))
    predicted = distsafe.predict(tmp_path, log)["prob_2"].to_numpy()
    assert not predicted[~mask[:, 2]].any()
    assert predicted[mask[:, 2]].mean() > 0.5


def test_cvar_prefers_the_safe_action_to_the_one_with_the_higher_mean(rng, tmp_path):
    risky, safe = [0.2, 0, 0.8], [0.01, 0.99, 0]
    bandit = Bandit(np.full((1, 2), 0.5), np.array([[risky, safe]]), np.array([0, 0.6, 1]))
    bound, policy = certified(bandit.table(6000, rng), tmp_path, cvar=0.2, **UNIT)
    assert bandit.gain(policy) < 0 < bound <= bandit.cvar(0.2, policy) - bandit.cvar(0.2)


def test_a_condition_steers_away_from_a_costly_gain(rng, tmp_path):
    bandit = Bandit.of_means([1 / 3] * 3, [0.2, 0.7, 0.9])
    columns = bandit.columns(5000, rng)
    late = np.array([2.0, 1.0, 9.0])
    log = pa.table(columns | {"late": late[columns["action"]]})
    _, policy = certified(log, tmp_path, conditions=[distsafe.Condition("late", 0, 10)], **UNIT)
    assert bandit.probs_of(policy)[0] @ late < late.mean()


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        ({"floor": 0.6}, True),
        ({"floor": 0.85}, False),
        ({"margin": 0.1}, True),
        ({"margin": 0.35}, False),
    ],
)
def test_floors_and_margins(wanted, passes, rng):
    log = Bandit.of_means([0.5, 0.5], [0.2, 0.8]).table(3000, rng)
    assert distsafe.improve(log, **wanted, **UNIT)["certified"] == passes


def test_results_are_in_the_users_units(rng):
    columns = Bandit.of_means([0.5, 0.5], [0.2, 0.8]).columns(2000, rng)
    unit = distsafe.evaluate(pa.table(columns), policy="uniform", **UNIT)
    moved = pa.table(columns | {"reward": 50 * columns["reward"] - 20})
    scaled = distsafe.evaluate(moved, policy="uniform", return_range=(-20, 30))
    for key in ("estimate", "lower_bound", "upper_bound"):
        assert scaled[key] == pytest.approx(50 * unit[key] - 20)
    assert scaled["gain_lower_bound"] == pytest.approx(50 * unit["gain_lower_bound"])


@pytest.mark.parametrize("bound", ["betting", "cut", "gaffke", "t", "bca"])
@pytest.mark.parametrize(("logp", "target"), [(-91.0, -2.0), (-2.0, -91.0)])
def test_extreme_probabilities_and_long_episodes_stay_finite(bound, logp, target, rng):
    columns = {"episode": np.arange(30_000) // 1000, "action": rng.integers(2, size=30_000)}
    columns |= {name: np.full(30_000, v) for name, v in (("logp", logp), ("target_logp", target))}
    log = pa.table(columns | {"reward": rng.random(30_000)})
    result = distsafe.evaluate(log, bound=bound, return_range=(0, 1000))
    assert np.isfinite([value for value in result.values() if isinstance(value, float)]).all()
    assert result["warnings"]


def test_open_bandit(shared_data):
    folder = shared_data / "open-bandit"
    columns = {"action": "item_id", "reward": "click", "prob": "propensity_score"}
    found = distsafe.evaluate(
        folder / "men-thompson.csv", policy="uniform", columns=columns, **UNIT
    )
    assert (found["estimate"], found["weighted_estimate"]) == pytest.approx(
        (0.00301, 0.00319), abs=5e-6
    )
    assert round(found["effective_sample_size"]) == 656
    assert found["lower_bound"] < 0.0046 < found["upper_bound"]
    for name in ("men-thompson.csv", "men-random.csv"):
        options = {"columns": columns | {"time": "timestamp"}, "obs": ["user*"], **UNIT}
        assert not distsafe.improve(folder / name, **options)["certified"]


def test_predict_keeps_the_actions_own_numbers(rng, tmp_path):
    columns = Bandit.of_means([0.5, 0.5], [0.2, 0.8]).columns(1000, rng, whole=False)
    log = pa.table(columns | {"action": 2 * columns["action"] + 1})
    certified(log, tmp_path, **UNIT)
    first = distsafe.predict(tmp_path, log).to_pylist()[0]
    assert first["prob_0"] == first["prob_2"] == 0 < first["prob_1"] < first["prob_3"]
