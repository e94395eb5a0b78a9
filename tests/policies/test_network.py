from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from distsafe.errors import InputError
from distsafe.logs.observations import Observations
from distsafe.logs.source import open_log
from distsafe.policies.architecture import Architecture
from distsafe.policies.cloning import clone
from distsafe.policies.encoding import Encoding
from distsafe.policies.network import load_policy
from distsafe.search.scoring import Scorer

SHAPES = [Architecture(5, (), 3), Architecture(5, (4,), 3), Architecture(5, (4, 6), 3, skip=False)]


@pytest.mark.parametrize("shape", SHAPES)
def test_gradients_agree_with_autograd(shape):
    rng = np.random.default_rng(0)
    parameters, inputs, slope = (
        rng.normal(size=s).astype("f4") for s in (shape.size, (7, 5), (7, 3))
    )
    flat, seen = (torch.tensor(a, requires_grad=True) for a in (parameters, inputs))
    *inner, readout = shape.layers(flat)
    hidden = seen
    for layer in inner:
        hidden = (hidden @ layer[:-1] + layer[-1]).relu()
    read = torch.hstack([hidden] * bool(inner) + [seen] * shape.skip)
    (read @ readout[:-1] + readout[-1]).backward(torch.tensor(slope))
    for of_inputs, expected in ((False, flat.grad), (True, seen.grad)):
        found = shape.gradient(parameters, inputs, lambda _: slope, of_inputs)
        assert found == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_blocked_scoring_agrees_with_the_plain_pass(shape):
    rng = np.random.default_rng(0)
    parameters, inputs = (rng.normal(size=s).astype("f4") for s in (shape.size, (10_001, 5)))
    policies = [parameters * np.float32(k / 12) for k in range(12)]
    scored = Scorer(shape, inputs, "cpu").forward(policies)
    for policy, found in zip(policies, scored, strict=True):
        assert np.allclose(found.numpy().T, shape.forward(policy, inputs), atol=1e-4)


@pytest.fixture(scope="module")
def awkward_log():
    rng = np.random.default_rng(0)
    far, shop = 10_000 + rng.normal(size=3000), rng.choice(["a", "b", "c"], 3000)
    chance = 1 / (1 + np.exp(10_000 - far - (shop == "b")))
    table = {"obs_far": far, "obs_fixed": np.ones(3000), "obs_shop": shop, "reward": np.zeros(3000)}
    table |= {
        "action": (rng.random(3000) < chance).astype(int),
        "prob_0": 1 - chance,
        "prob_1": chance,
    }
    with open_log(pa.table(table)) as source:
        return source.read_all()


@pytest.mark.parametrize("whole", [True, False])
def test_cloning_copes_with_large_constant_and_text_columns(awkward_log, whole):
    policy = clone(awkward_log if whole else replace(awkward_log, probs=None), 0)
    assert np.abs(policy.probs(awkward_log.observations) - awkward_log.probs).mean() < 0.005


def test_a_saved_policy_acts_the_same_and_survives_new_categories(awkward_log, tmp_path):
    policy = clone(awkward_log, 0)
    policy.save(tmp_path / "policy.safetensors")
    loaded, _ = load_policy(tmp_path)
    shops = {"obs_shop": pa.array(["b", "never seen"]).dictionary_encode()}
    seen = Observations(("obs_far",), np.array([[1e4], [np.nan]], "f4"), shops)
    assert loaded.digest() == policy.digest()
    assert np.array_equal(loaded.probs(seen), policy.probs(seen))
    assert loaded.probs(seen).sum(axis=1) == pytest.approx(1)
    with pytest.raises(InputError, match="obs_shop"):
        loaded.probs(replace(seen, categories={}))


def test_recurring_whole_numbers_are_states_and_are_encoded_once():
    seen = Observations.of_matrix(np.tile(np.arange(300.0), 5)[:, None])
    encoding = Encoding.fit(seen)
    assert encoding.is_table
    assert encoding.encode(seen).distinct.shape == (300, 300)
