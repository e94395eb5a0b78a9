import pytest

from distsafe import InputError
from distsafe.certify.daedalus_loop import DAEDALUS, DAEDALUS2
from distsafe.parallel import InProcess
from tests.baselines import tasks

QUICK = {"episodes": 9000, "dimensions": 4, "evaluations": 40, "folds": 2, "score_runs": 10}


@pytest.fixture
def start(tmp_path):
    def build(algorithm=DAEDALUS, seed=0, **settings):
        parsed = algorithm.settings.parse({**QUICK, **settings})
        return algorithm.build(str(tasks.detour_file(tmp_path)), parsed, seed, InProcess())

    return build


def finish(loop):
    while not loop.done:
        loop.step()
    return loop.result()


def test_deployments_beat_a_floor_that_is_above_the_first_policy(start):
    result = finish(start())
    deployed = [cycle for cycle in result["cycles"] if cycle["deployed"]]
    assert result["guaranteed"] and deployed and result["episodes_logged"] == 9000
    assert all(5 / 18 < result["floor"] < c["bound"] <= c["value"] for c in deployed)
    assert result["delta_spent"] <= 0.1 + 1e-12
    assert result["cycles"][0]["delta"] == pytest.approx(0.01 + 0.09 / 3)


def test_a_test_episode_is_read_once_and_then_trains(start):
    loop = start()
    loop.step()
    assert (loop.state["training"], loop.state["held"]) == ([0, 1, 2], [])
    assert [cycle["test_episodes"] for cycle in finish(loop)["cycles"]] == [2160] * 3


def test_the_second_variant_reuses_test_episodes_and_promises_nothing(start):
    result = finish(start(DAEDALUS2))
    assert not result["guaranteed"]
    assert [cycle["test_episodes"] for cycle in result["cycles"]] == [2160, 4320, 6480]


def test_a_hopeless_test_is_put_off_with_its_episodes_and_delta(start):
    result = finish(start(floor=0.9999))
    assert [cycle["delta"] for cycle in result["cycles"]] == [0, 0, 0.1]
    assert result["cycles"][-1]["test_episodes"] == 7200 and not result["deployments"]


def test_short_runs_keep_their_promise(start):
    results = [finish(start(seed=seed, episodes=1000, floor=0.55)) for seed in range(30)]
    assert sum(result["deployments"] for result in results) >= 10
    assert sum(result["below_floor"] > 0 for result in results) <= 3


@pytest.mark.parametrize("algorithm", [DAEDALUS, DAEDALUS2])
def test_a_resumed_run_is_the_same_run(start, algorithm, tmp_path):
    loop = start(algorithm)
    while not loop.done:
        loop.step()
        loop.save(tmp_path)
        loop = start(algorithm)
        loop.load(tmp_path)
    assert loop.result() == finish(start(algorithm))


def test_the_smallest_budget_runs(start):
    assert finish(start(episodes=20))["episodes_logged"] == 20


def test_a_floor_outside_the_range_is_refused(start):
    with pytest.raises(InputError, match="inside the return range"):
        start(floor=2.0)
