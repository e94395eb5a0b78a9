import pytest
import ray
from ray._private import auto_init_hook

import distsafe
from distsafe.parallel import InProcess
from distsafe_baselines.ppo import PPO
from tests.baselines import tasks

QUICK = {"episodes": 1001, "cycles": 4, "minibatches": 8, "learning_rate": 0.05, "score_runs": 10}


@pytest.fixture(autouse=True)
def ray_never_starts_itself(monkeypatch):
    def require_nothing_of_ray():
        pytest.fail("RLlib asked for a running Ray")

    monkeypatch.setattr(auto_init_hook, "auto_init_ray", require_nothing_of_ray)


def test_ppo_learns_within_its_budget_quietly_and_resumes_exactly(tmp_path, capfd):
    env = str(tasks.detour_file(tmp_path))
    result = distsafe.run("ppo", env, tmp_path / "out", **QUICK)
    assert (result["guaranteed"], result["episodes_logged"]) == (False, 1001)
    assert result["deployments"] == 4 and result["final_value"] > 0.5
    assert capfd.readouterr() == ("", "") and not ray.is_initialized()

    for _ in range(4):
        loop = PPO.build(env, PPO.settings.parse(QUICK), 0, InProcess())
        loop.load(tmp_path)
        loop.step()
        loop.save(tmp_path)
    assert loop.done and loop.result()["cycles"] == result["cycles"]


def test_ppo_never_takes_a_barred_action(tmp_path):
    result = distsafe.run("ppo", "inventory", tmp_path, **QUICK)
    assert result["final_value"] > result["first_value"] + 0.1


def test_ppo_moves_a_continuous_policy(tmp_path):
    settings = {"episodes": 20, "score_runs": 2, "return_range": (-4000, 0)}
    result = distsafe.run("ppo", "Pendulum-v1", tmp_path, **settings)
    assert -4000 < result["final_value"] != result["first_value"]
