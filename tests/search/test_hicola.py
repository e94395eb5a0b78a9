import numpy as np
import pytest

import distsafe
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.errors import InputError
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import InProcess
from distsafe.search.hicola import HiCola
from distsafe.search.search import SearchTask


@pytest.fixture(scope="module")
def task():
    env = registry.make("transit-small")
    log = collect(env, env.behaviour(), 800, 0, InProcess())
    return SearchTask(
        log, ReturnScale(0, 250, min_reward=0), env.behaviour(), 1000, 0.1, 0, InProcess()
    )


def test_the_saved_surrogate_predicts_policies_that_it_never_saw(task, tmp_path):
    climb = HiCola(candidates=1200).climb(task, task.log)
    climb.surrogate.save(tmp_path / "surrogate.safetensors")
    surrogate, rng = distsafe.Surrogate.load(tmp_path), np.random.default_rng(5)
    nearby = [
        (surrogate.centre + surrogate.spread * rng.normal(size=len(surrogate.centre))).astype("f4")
        for _ in range(100)
    ]
    bounds = 250 * climb.labeller.labels(nearby)
    error = np.sqrt(np.mean((bounds - [surrogate.predict(p) for p in nearby]) ** 2))
    assert error < 0.8 * bounds.std()
    assert surrogate.held_out_error == pytest.approx(error, rel=0.5)


def test_the_ascent_rises_and_stops_at_the_kl_limit(task):
    climb = HiCola(candidates=100, beta_kl=0.01).climb(task, task.log)
    before, after = (p.outputs(task.log.observations) for p in (task.incumbent, climb.policies[-1]))
    predicted = [climb.surrogate.predict(policy) for policy in climb.policies]
    assert predicted == sorted(predicted)
    assert 0.007 < task.incumbent.head.kl(before, after).mean() < 0.011


def test_it_refuses_when_no_candidate_passes_the_filter(task):
    with pytest.raises(InputError, match="Lower c_p"):
        HiCola(candidates=20, c_p=5, beta_kl=1e-6).propose(task)


def test_any_number_of_workers_gives_the_same_result(tmp_path):
    results = []
    for workers in (None, 2):
        log = tmp_path / f"{workers}.parquet"
        distsafe.collect("transit-small", episodes=2100, out=log, workers=workers)
        results.append(
            distsafe.improve(log, search="hicola", settings={"candidates": 60}, workers=workers)
        )
    assert results[0] == results[1]
