import subprocess
import sys
import time

import pytest

import distsafe
from distsafe import plugins
from distsafe.errors import InputError
from distsafe.parallel import InProcess

SHORT = {"episodes": 8000, "cycles": 3, "score_runs": 50}


def build(name, env, **settings):
    algorithm = plugins.load(plugins.ALGORITHMS, name)
    return algorithm.build(env, algorithm.settings.parse(settings), 0, InProcess())


def test_every_deployment_gains_within_one_delta_and_the_budget(tmp_path):
    result = distsafe.run("gradient", env="inventory", out=tmp_path, **SHORT)
    values = [result["first_value"], *(cycle["value"] for cycle in result["cycles"])]
    assert result["deployments"] >= 2
    assert result["episodes_logged"] <= 8000
    assert result["delta_spent"] <= 0.1 + 1e-12
    assert values == sorted(values)
    assert all(cycle["bound"] <= cycle["value"] for cycle in result["cycles"])


def test_loading_the_checkpoint_after_every_cycle_changes_nothing(tmp_path):
    straight = build("gradient", "transit-small", **SHORT)
    while not straight.done:
        straight.step()
    for _ in straight.cycles:
        resumed = build("gradient", "transit-small", **SHORT)
        resumed.load(tmp_path)
        resumed.step()
        resumed.save(tmp_path)
    assert resumed.result() == straight.result()


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    command = [sys.executable, "-m", "distsafe", "run", "gradient", "--env", "transit-benchmark"]
    command += ["--out", tmp_path / "killed", *(f"--set={k}={v}" for k, v in SHORT.items())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "killed/checkpoint/loop.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "killed/result.json").exists()
    results = [
        distsafe.run("gradient", env="transit-benchmark", out=tmp_path / name, **SHORT)
        for name in ("killed", "whole")
    ]
    assert {**results[0], "seconds": 0} == {**results[1], "seconds": 0}


def test_the_printed_method_claims_no_guarantee(tmp_path):
    settings = {"episodes": 400, "cycles": 2, "candidates": 40, "score_runs": 20}
    result = distsafe.run("hicola-printed", env="transit-small", out=tmp_path, **settings)
    assert not result["guaranteed"]
    assert (result["deployments"], result["delta_spent"]) == (2, 0)


def test_a_gymnasium_environment(tmp_path):
    with pytest.raises(InputError, match="--return-range"):
        build("gradient", "CartPole-v1")
    settings = {
        "episodes": 5000,
        "cycles": 2,
        "score_runs": 200,
        "return_range": (0, 500),
        "min_reward": 0,
    }
    result = distsafe.run("gradient", env="CartPole-v1", out=tmp_path, **settings)
    assert result["policy"]["mean"] > 1.2 * result["behaviour"]["mean"]
