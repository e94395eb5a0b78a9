import itertools

import numpy as np
import pyarrow as pa
import pytest

import distsafe
from benchmarks.monitoring import DELTA, false_alarm_rate, median_delay
from distsafe import InputError
from distsafe.bounds.change import log_wealth_below

FALLING = (np.random.default_rng(0).random(600) < np.repeat([0.7, 0.1], 300)).astype(float)


def monitor(returns, **options):
    return distsafe.monitor(returns, **{"level": 0.5, "return_range": (0, 1), **options})


def test_wealth_has_mean_one_at_the_level_and_never_looks_ahead():
    paths = np.array(list(itertools.product([0.0, 1.0], repeat=7)))
    chances = np.where(paths == 1, 0.3, 0.7).prod(axis=1)
    wealth = np.exp([log_wealth_below(path, 0.3) for path in paths])
    np.testing.assert_allclose(chances @ wealth, 1)
    whole = log_wealth_below(FALLING, 0.5)
    np.testing.assert_array_equal(log_wealth_below(FALLING[:350], 0.5), whole[:350])


@pytest.mark.parametrize("baseline", [0, 300])
def test_false_alarms_stay_within_delta(baseline):
    assert false_alarm_rate("coin", 200, 500, baseline) <= DELTA


def test_a_late_fall_is_caught_about_as_soon_as_an_early_one():
    assert 0 < median_delay("coin", 9, 0, 2000) < 300
    assert 0 < median_delay("coin", 9, 10_000, 2000) < 900


def test_an_alarm_keeps_its_place_as_the_file_grows():
    at = monitor(FALLING)["alarm_at"]
    assert 300 < at < 380
    assert not monitor(FALLING[: at - 1])["alarm"]
    assert monitor(FALLING[:at])["alarm_at"] == monitor([*FALLING, *[1] * 5000])["alarm_at"] == at


def test_every_form_of_returns_gives_the_same_alarm(tmp_path):
    lines = "\n".join(map(str, FALLING))
    (tmp_path / "bare.txt").write_text(lines)
    (tmp_path / "named.csv").write_text("Profit\n" + lines)
    order = np.random.default_rng(1).permutation(1200)
    halves = pa.table(
        {
            "episode": np.repeat(np.arange(600)[::-1], 2),
            "step": np.tile([0, 1], 600),
            "time": np.arange(1200),
            "reward": np.repeat(FALLING / 2, 2),
            "terminated": np.tile([False, True], 600),
        }
    ).take(order)
    for form in (
        tmp_path / "bare.txt",
        tmp_path / "named.csv",
        pa.table({"return": FALLING}),
        halves,
    ):
        assert monitor(form) == monitor(FALLING)


def test_unfinished_episodes_neither_raise_nor_hide_an_alarm():
    def log(rewards, ended):
        return pa.table({"episode": np.arange(len(ended)), "reward": rewards, "terminated": ended})

    running = monitor(log(np.zeros(200), np.zeros(200, bool)))
    assert (running["alarm"], running["unfinished"], running["mean_return"]) == (False, 200, None)
    assert monitor(log(np.zeros(200), np.arange(200) > 0))["alarm"]


def test_one_bad_unit_counts_once():
    units = np.append(np.arange(50), np.full(200, 7))
    result = monitor(
        pa.table({"unit": units, "reward": np.append(np.arange(50) % 2, np.zeros(200))})
    )
    assert (result["alarm"], result["episodes"]) == (False, 50)


def test_the_old_policy_is_bounded_from_below():
    old = np.random.default_rng(2).uniform(10, 20, 2000)
    result = monitor(10 + 10 * FALLING, level=None, baseline=old, return_range=(10, 20))
    assert old.mean() - 0.3 < result["level"] < old.mean() - 0.1
    assert result["alarm"]


def test_doubtful_files_get_a_warning():
    assert "sorted" in monitor(np.sort(FALLING))["warnings"][0]
    unmarked = pa.table({"episode": np.arange(600) // 2, "reward": FALLING / 2})
    assert "terminated" in monitor(unmarked)["warnings"][0]


@pytest.mark.parametrize(
    ("returns", "options", "message"),
    [
        (FALLING, {"level": None}, "either"),
        (FALLING, {"baseline": FALLING}, "either"),
        (FALLING, {"level": 1}, "inside the return range"),
        (FALLING, {"return_range": None}, "return range is missing"),
        (FALLING, {"delta": 0}, "Delta"),
        ([0.5, 2.0], {}, "Episode 2 has a return of 2"),
        ([0.5, np.nan], {}, "row 2"),
        ([], {}, "no rows"),
        (pa.table({"a": [1], "b": [1]}), {}, "--column reward=NAME"),
        ("absent.journal", {}, "no journal"),
    ],
)
def test_bad_input(returns, options, message):
    with pytest.raises(InputError, match=message):
        monitor(returns, **options)
