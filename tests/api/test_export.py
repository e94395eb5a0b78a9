import json

import numpy as np
import onnxruntime
import pyarrow as pa
import pytest

import distsafe
from benchmarks.problems import Bandit
from distsafe.policies.encoding import Encoding
from distsafe.policies.network import POLICY_FILE, load_policy

RNG = np.random.default_rng(0)
SEEN = {
    "mean": (10_000 + RNG.standard_t(1, 300)).astype(np.float32),
    "b [m]": RNG.normal(size=300).astype(np.float32),
    "state": RNG.integers(5, size=300).astype(np.float32),
    "town": RNG.choice(["", "Łódź", "7", "unseen"], 300),
}
NUMBERS = {"mean": (10_000.0, 0.5), "b [m]": (0.0, 2.0)}
LEVELS, TOWNS = {"state": [0.0, 1.0, 3.0]}, {"town": ["", "7", "Łódź"]}


def served(folder, seen, **options):
    written = distsafe.export(folder, out=folder / "policy.onnx", **options)
    session = onnxruntime.InferenceSession(written["out"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["actions"]) == written["actions"]
    return np.hstack(session.run(None, {name: seen[name] for name in written["inputs"]}))


def predicted(folder, seen):
    return np.column_stack(distsafe.predict(folder, pa.table(seen)).columns)


@pytest.mark.parametrize(
    "shape",
    [
        {"encoding": Encoding(NUMBERS, {}, TOWNS)},
        {"encoding": Encoding(NUMBERS), "hidden": (6, 4), "skip": False},
        {"encoding": Encoding({}, LEVELS, TOWNS)},
        {"encoding": Encoding({}, LEVELS), "hidden": ()},
        {"encoding": Encoding(), "hidden": ()},
        {"encoding": Encoding(NUMBERS, {}, TOWNS), "continuous": True},
    ],
)
def test_onnxruntime_gives_the_same_distribution(saved_policy, shape):
    folder = saved_policy(**shape)
    expected = predicted(folder, SEEN)
    found = np.broadcast_to(served(folder, SEEN), expected.shape)
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-5 * ("continuous" in shape))


def test_a_missing_number_counts_as_the_mean(saved_policy):
    folder = saved_policy(Encoding(NUMBERS))
    gaps, means = (SEEN | {"b [m]": np.full(300, value, np.float32)} for value in (np.nan, 0))
    np.testing.assert_array_equal(served(folder, gaps), served(folder, means))


def test_a_policy_certified_with_masks_takes_one(tmp_path):
    columns = Bandit.of_means([0.5, 0.5], [[0.2, 0.8], [0.7, 0.3]]).columns(1500, RNG)
    log, folder = pa.table(columns | {"mask": [[True, True]] * 1500}), tmp_path / "result"
    assert distsafe.improve(log, return_range=(0, 1), out=folder)["certified"]
    mask = np.array([[True, False], [False, True], [True, True]])
    seen = {"obs_context": np.zeros(3, np.float32)}
    found = served(folder, seen | {"action_mask": mask})
    np.testing.assert_allclose(found, predicted(folder, seen | {"mask": mask.tolist()}), rtol=1e-5)
    np.testing.assert_array_equal(served(folder, seen, mask=False)[0], found[2])

    policy, _ = load_policy(folder)
    policy.with_parameters(-policy.parameters).save(folder / POLICY_FILE)
    with pytest.raises(distsafe.InputError, match="not for the policy"):
        served(folder, seen)


def test_bad_targets_are_refused(saved_policy, tmp_path):
    folder = saved_policy(Encoding(NUMBERS))
    with pytest.raises(distsafe.InputError, match=r"\.onnx"):
        distsafe.export(folder, out=folder / POLICY_FILE)
    with pytest.raises(distsafe.InputError, match="no policy"):
        distsafe.export(tmp_path, out=tmp_path / "a.onnx")
