import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import special, stats

import distsafe
from distsafe import ForeignPolicy, InputError

ROWS = 600
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 2)).astype(np.float32)
ACTIONS, REWARDS = RNG.integers(3, size=ROWS), RNG.random(ROWS)
MOVES = RNG.normal(size=(ROWS, 2))
WEIGHTS = np.array([[1.0, 0.0, -1.0], [0.0, 0.5, 0.0]], np.float32)
RANGE = {"return_range": (0, 1)}


def discrete(**changes):
    columns = {"obs_1": X[:, 1], "obs_0": X[:, 0], "action": ACTIONS, "reward": REWARDS}
    columns = {**columns, "prob": np.full(ROWS, 1 / 3), **changes}
    return pa.table({name: values for name, values in columns.items() if values is not None})


def continuous():
    logp = stats.norm.logpdf(MOVES).sum(axis=1)
    return discrete(action=None, prob=None, action_0=MOVES[:, 0], action_1=MOVES[:, 1], logp=logp)


def softmax(x):
    return special.softmax(x @ WEIGHTS, axis=1)


def estimate(log, policy, **options):
    return distsafe.evaluate(log, policy=policy, **RANGE, **options)["estimate"]


def exact(probs):
    return pytest.approx(np.mean(3 * probs[np.arange(ROWS), ACTIONS] * REWARDS), rel=1e-5)


def exact_for(densities):
    weights = densities.prod(axis=1) / stats.norm.pdf(MOVES).prod(axis=1)
    return pytest.approx(np.mean(weights * REWARDS), rel=1e-4)


def linear():
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(2, 3, bias=False))
    module[1].weight.data = torch.tensor(WEIGHTS.T)
    return module


def test_every_way_of_saying_one_policy_gives_its_estimate():
    module = linear()
    for policy in (
        softmax,
        ForeignPolicy(module, outputs="logits"),
        torch.nn.Sequential(linear(), torch.nn.Softmax(dim=1)).double(),
        lambda x: torch.distributions.Categorical(logits=torch.tensor(x @ WEIGHTS)),
        ForeignPolicy(lambda o: softmax(np.stack([o["obs_0"], o["obs_1"]], 1)), by_name=True),
    ):
        assert estimate(discrete(), policy) == exact(softmax(X))
    assert module.training


def test_greedy_and_deterministic_policies():
    best = (X @ WEIGHTS).argmax(axis=1)
    for policy in (
        ForeignPolicy(linear(), outputs="logits", greedy=True),
        ForeignPolicy(lambda x: (x @ WEIGHTS).argmax(axis=1), outputs="actions"),
    ):
        assert estimate(discrete(), policy) == exact(np.eye(3)[best])


def test_named_columns_and_actions_follow_the_declared_order():
    names = ["mid", "zero", "alpha"]
    log = discrete(obs_0=None, obs_1=None, b=X[:, 1], a=X[:, 0], action=np.array(names)[ACTIONS])
    declared = ForeignPolicy(softmax, columns=["a", "b"], actions=names)
    assert estimate(log, declared) == exact(softmax(X))
    assert estimate(log, ForeignPolicy(softmax, actions=names), obs=["a", "b"]) == exact(softmax(X))
    with pytest.raises(InputError, match="which order"):
        estimate(log, ForeignPolicy(softmax, actions=names), obs="[ab]")
    with pytest.raises(InputError, match="which is the action 'alpha'"):
        estimate(log, softmax, obs=["a", "b"])


def test_an_action_that_the_log_lacks_keeps_its_place():
    kept = ACTIONS != 1
    log = discrete(prob=np.full(ROWS, 0.5)).filter(kept)
    weights = 2 * softmax(X)[np.arange(ROWS), ACTIONS]
    assert estimate(log, softmax) == pytest.approx(np.mean((weights * REWARDS)[kept]), rel=1e-5)


def test_a_mask_renormalises():
    mask = np.eye(3, dtype=bool)[ACTIONS] | (np.arange(3) < 2)
    allowed = softmax(X) * mask
    found = estimate(discrete(mask=mask.tolist()), softmax)
    assert found == exact(allowed / allowed.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (linear(), "outputs=...\\): 'logits'"),
        (lambda x: np.log(softmax(x)), "at least 0 and sum to 1"),
        (lambda x: softmax(x) * np.nan, "at least 0 and sum to 1"),
        (lambda x: softmax(x).argmax(axis=1), "a row of probabilities"),
        (lambda x: {"probs": x}, "returned a dict"),
        (lambda x: softmax(x - x.max(axis=0) * len(x) / 100), "different answers"),
        (ForeignPolicy(lambda x: RNG.integers(3, size=len(x)), outputs="actions"), "different"),
        (ForeignPolicy(lambda x: np.full(len(x), 7), outputs="actions"), "not one of the log's"),
        (ForeignPolicy(softmax, actions=4), "3 values a row, for 4 actions"),
        (ForeignPolicy(lambda x: (x, 1.0), outputs="gaussian"), "continuous, and the log's"),
        (7, "Cannot use a int"),
    ],
)
def test_doubtful_answers_are_refused(policy, message):
    with pytest.raises(InputError, match=message):
        estimate(discrete(), policy)


def test_densities():
    normal = exact_for(stats.norm.pdf(MOVES, X / 4, 0.8))
    assert (
        estimate(continuous(), ForeignPolicy(lambda x: (x / 4, 0.8), outputs="gaussian")) == normal
    )
    assert (
        estimate(continuous(), lambda x: torch.distributions.Normal(torch.tensor(x) / 4, 0.8))
        == normal
    )
    box = estimate(continuous(), lambda x: torch.distributions.Uniform(torch.zeros(len(x), 2), 1.0))
    assert box == exact_for(stats.uniform.pdf(MOVES))


@pytest.mark.parametrize(
    "policy", [lambda x: x, ForeignPolicy(lambda x: (x, 0.0), outputs="gaussian")]
)
def test_a_deterministic_continuous_policy_is_refused(policy):
    with pytest.raises(InputError, match="has no density"):
        estimate(continuous(), policy)


def test_d3rlpy_algorithms():
    import d3rlpy

    scaler = d3rlpy.preprocessing.StandardObservationScaler(np.ones(2), np.full(2, 2.0))
    dqn = d3rlpy.algos.DQNConfig(observation_scaler=scaler).create()
    dqn.create_impl((2,), 3)
    assert estimate(discrete(), dqn) == exact(np.eye(3)[dqn.predict(X)])

    stretch = d3rlpy.preprocessing.MinMaxActionScaler(np.array([-1.0, 0]), np.array([1.0, 2]))
    sac = d3rlpy.algos.SACConfig(observation_scaler=scaler, action_scaler=stretch).create()
    sac.create_impl((2,), 2)
    with pytest.raises(InputError, match="has no density"):
        estimate(continuous(), sac)
    with torch.no_grad():
        output = sac.impl.policy(scaler.transform(torch.tensor(X)))
    unit = MOVES - [0, 1]
    inside = np.where(np.abs(unit) < 1, unit, 0)
    raw = stats.norm.pdf(np.arctanh(inside), output.mu.numpy(), output.logstd.exp().numpy())
    densities = (np.abs(unit) < 1) * raw / (1 - inside**2)
    assert estimate(continuous(), ForeignPolicy(sac, greedy=False)) == exact_for(densities)

    iql = d3rlpy.algos.IQLConfig().create()
    iql.create_impl((2,), 2)
    with pytest.raises(InputError, match="no distribution"):
        estimate(continuous(), ForeignPolicy(iql, greedy=False))


def test_rllib_modules():
    from gymnasium import spaces
    from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule

    def module_and_outputs(actions):
        seen, config = spaces.Box(-9, 9, (2,)), {"fcnet_hiddens": [8], "vf_share_layers": True}
        module = DefaultPPOTorchRLModule(
            observation_space=seen, action_space=actions, model_config=config
        )
        outputs = module.forward_exploration({"obs": torch.tensor(X)})["action_dist_inputs"]
        return module, outputs.detach().numpy()

    module, logits = module_and_outputs(spaces.Discrete(3))
    assert estimate(discrete(), module) == exact(special.softmax(logits, axis=1))
    greedy = ForeignPolicy(module, greedy=True)
    assert estimate(discrete(), greedy) == exact(np.eye(3)[logits.argmax(axis=1)])
    module, outputs = module_and_outputs(spaces.Box(-1, 1, (2,)))
    densities = stats.norm.pdf(MOVES, outputs[:, :2], np.exp(outputs[:, 2:]))
    assert estimate(continuous(), module) == exact_for(densities)


def test_results_state_the_assumption_and_tell_policies_apart():
    def certificate(incumbent):
        return distsafe.improve(discrete(), incumbent=incumbent, **RANGE)

    first, again, other = map(certificate, (softmax, softmax, lambda x: softmax(x * 1.01)))
    assert first["incumbent_sha256"] == again["incumbent_sha256"] != other["incumbent_sha256"]
    assert (first["attempt"], again["attempt"], other["attempt"]) == (1, 1, 2)
    for result in (first, distsafe.evaluate(discrete(), policy=softmax, **RANGE)):
        assert any("not trained, tuned or chosen on this log" in a for a in result["assumptions"])


def test_predict_and_collect_take_one_too(tmp_path):
    predicted = distsafe.predict(softmax, discrete())
    np.testing.assert_allclose(predicted["prob_2"], softmax(X)[:, 2], rtol=1e-5)

    def leftward(x):
        return np.tile([0.75, 0.25], (len(x), 1))

    distsafe.collect("CartPole-v1", episodes=20, policy=leftward, out=tmp_path / "log.parquet")
    result = distsafe.evaluate(tmp_path / "log.parquet", policy=leftward, return_range=(0, 500))
    assert result["estimate"] == pytest.approx(result["logged_value"])
