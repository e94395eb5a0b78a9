import json

import gymnasium
import numpy as np
import pytest

from tests.logs.helpers import assert_same, in_order, observed, read, refusal

PROBS = np.array([[0.25, 0.75], [0.4, 0.6], [0.5, 0.5]])


def d3rlpy_dataset(actions):
    import d3rlpy

    return d3rlpy.dataset.MDPDataset(
        observations=np.arange(6.0).reshape(3, 2),
        actions=np.array(actions),
        rewards=np.array([1.0, 2.0, 4.0]),
        terminals=np.array([0, 0, 1]),
        timeouts=np.array([0, 1, 0]),
    )


@pytest.fixture
def minari_dataset(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        minari.data_collector.EpisodeBuffer(
            id=number,
            observations={"place": np.arange(len(actions) + 1)},
            actions=np.array(actions),
            rewards=rewards,
            terminations=[number == 1] * len(actions),
            truncations=[False, True] if number == 0 else [False],
        )
        for number, (actions, rewards) in enumerate([([0, 1], [1.0, 2.0]), ([1], [4.0])])
    ]
    spaces = gymnasium.spaces
    with pytest.warns(UserWarning):
        return minari.create_dataset_from_buffers(
            "trial-v0",
            episodes,
            observation_space=spaces.Dict(place=spaces.Discrete(3)),
            action_space=spaces.Discrete(2),
        )


def assert_expected(log):
    assert log.lengths.tolist() == [2, 1]
    assert log.actions.tolist() == [0, 1, 1]
    assert log.rewards.tolist() == [1, 2, 4]
    assert log.terminated.tolist() == [False, True]
    assert np.exp(log.logp) == pytest.approx([0.25, 0.6, 0.5])


def test_d3rlpy_with_propensities_in_each_form(tmp_path):
    chosen = np.array([0.25, 0.6, 0.5])
    np.save(tmp_path / "probs.npy", PROBS)
    (tmp_path / "probs.csv").write_text("prob\n0.25\n0.6\n0.5\n")
    files = [tmp_path / "probs.npy", str(tmp_path / "probs.csv")]
    for supplied in (chosen, list(chosen), PROBS, PROBS.tolist(), [chosen[:2], chosen[2:]], *files):
        log = in_order(read(d3rlpy_dataset([0, 1, 1]), propensities=supplied), [0, 1])
        assert_expected(log)
        assert observed(log.observations) == {"obs_0": [0, 2, 4], "obs_1": [1, 3, 5]}


@pytest.mark.parametrize(("actions", "width"), [([0, 1, 1], 0), ([[0.5, 1], [0, 0], [1, 2]], 2)])
def test_a_d3rlpy_file_reads_like_its_data_set(tmp_path, actions, width):
    dataset = d3rlpy_dataset(actions)
    with (tmp_path / "data.h5").open("w+b") as file:
        dataset.dump(file)
    log = read(tmp_path / "data.h5", propensities=[0.5] * 3)
    assert log.space.dimensions == width
    assert_same(log, read(dataset, propensities=[0.5] * 3))


def test_propensities_must_be_supplied_for_every_step(tmp_path):
    dataset = d3rlpy_dataset([0, 1, 1])
    assert "no propensities" in refusal(dataset)
    assert "4 propensities for the 3 steps" in refusal(dataset, propensities=[0.5] * 4)
    np.save(tmp_path / "pickled.npy", np.array([{}] * 3))
    assert "array of numbers" in refusal(dataset, propensities=tmp_path / "pickled.npy")


def test_minari_as_an_object_or_a_folder(minari_dataset, tmp_path):
    for dataset in (minari_dataset, tmp_path / "trial-v0"):
        log = in_order(read(dataset, propensities=PROBS), [0, 1])
        assert_expected(log)
        assert observed(log.observations) == {"obs_place": [0, 1, 0]}


def test_minari_is_not_left_to_build_an_environment(minari_dataset, tmp_path):
    path = tmp_path / "trial-v0" / "data" / "metadata.json"
    metadata = json.loads(path.read_text())
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    assert "lacks the observation and action spaces" in refusal(path.parent, propensities=PROBS)
