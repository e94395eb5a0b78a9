import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.logs.helpers import in_order, read, read_ab, refusal

STEPS = {
    "eps_id": ["a", "a", "b"],
    "obs": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
    "new_obs": [[3.0, 4.0], [0.0, 0.0], [0.0, 0.0]],
    "actions": [0, 1, 1],
    "rewards": [1.0, 2.0, 4.0],
    "terminateds": [False, False, True],
    "truncateds": [False, True, False],
    "action_dist_inputs": [[0.0, math.log(3)]] * 3,
    "action_logp": [math.log(0.25), math.log(0.75), math.log(0.75)],
}


def as_batches(folder, steps):
    """The first episode runs over two lines."""
    lines = [
        {"type": "SampleBatch"}
        | {n: v if isinstance(v, str) else v[rows] for n, v in steps.items()}
        for rows in (slice(1), slice(1, 3))
    ]
    (folder / "output.json").write_text("\n".join(map(json.dumps, lines)))
    return folder


def as_parquet(folder, steps):
    columns = {name: [v] * 3 if isinstance(v, str) else v for name, v in steps.items()}
    pq.write_table(pa.table(columns), folder / "run.parquet")
    return folder


@pytest.mark.parametrize(("name", "episodes"), [("small", 3), ("large", 21)])
def test_cartpole(shared_data, name, episodes):
    path = shared_data / "rllib" / f"cartpole_{name}.json"
    batches = [json.loads(line) for line in path.read_text().splitlines()]

    def column(key):
        return [value for batch in batches for value in batch[key]]

    ids = list(dict.fromkeys(column("eps_id")))
    log = in_order(read(path), ids)
    assert log.episodes == episodes
    assert log.lengths.tolist() == [column("eps_id").count(id_) for id_ in ids]
    assert log.actions.tolist() == column("actions")
    assert log.rewards.tolist() == column("rewards")
    np.testing.assert_array_equal(log.observations.numbers, np.float32(column("obs")))
    np.testing.assert_allclose(np.exp(log.logp), column("action_prob"), rtol=1e-5)
    if name == "large":
        right = [1 / (1 + math.exp(left - right)) for left, right in column("action_dist_inputs")]
        np.testing.assert_allclose(log.probs[:, 1], right)


@pytest.mark.parametrize("save", [as_batches, as_parquet])
class TestBothFormats:
    def test_values(self, tmp_path, save):
        log = read_ab(save(tmp_path, STEPS), obs=["*"])
        assert log.observations.numbers.tolist() == STEPS["obs"]
        assert log.per_episode(log.rewards).tolist() == [3, 4]
        assert log.terminated.tolist() == [False, True]
        np.testing.assert_allclose(log.probs, [[0.25, 0.75]] * 3)

    def test_q_values_are_not_taken_for_the_distribution(self, tmp_path, save):
        log = read(save(tmp_path, STEPS | {"action_logp": [math.log(0.9)] * 3}))
        assert log.probs is None
        np.testing.assert_allclose(np.exp(log.logp), 0.9)

    def test_logits_alone_do_not_show_how_actions_were_drawn(self, tmp_path, save):
        steps = {name: values for name, values in STEPS.items() if name != "action_logp"}
        assert "no propensities" in refusal(save(tmp_path, steps))

    def test_a_continuous_action_keeps_its_density(self, tmp_path, save):
        log = read_ab(save(tmp_path, STEPS | {"actions": [[0.5], [0.1], [0.2]]}))
        assert (log.space.dimensions, log.probs) == (1, None)
        assert log.logp.tolist() == STEPS["action_logp"]

    def test_an_unfinished_episode_is_refused(self, tmp_path, save):
        assert "cut off" in refusal(save(tmp_path, STEPS | {"terminateds": [False] * 3}))

    def test_pickled_observations_are_refused(self, tmp_path, save):
        packed = STEPS | {"obs": "BCJNGGhAmgAAAAAAAAA="}
        assert "output_compress_columns=[]" in refusal(save(tmp_path, packed))


def test_observations_as_tensors(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(STEPS["obs"]))
    log = read_ab(as_parquet(tmp_path, STEPS | {"obs": tensors}))
    assert log.observations.numbers.tolist() == STEPS["obs"]


def test_several_policies_are_refused(tmp_path):
    line = {"type": "MultiAgentBatch", "count": 3, "policy_batches": {"one": STEPS}}
    (tmp_path / "output.json").write_text(json.dumps(line))
    assert read(tmp_path).episodes == 2
    line["policy_batches"]["two"] = STEPS
    (tmp_path / "output.json").write_text(json.dumps(line))
    assert "2 policies" in refusal(tmp_path)
