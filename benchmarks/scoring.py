"""Bounding 1,000 perturbed 32-64-64-2 networks on 200,000 decisions, weights and bounds too."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.timing import row, seconds
from distsafe.bounds.cut import cut_bound
from distsafe.cluster.pool import ActorPool
from distsafe.cluster.session import ray_session
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import InProcess, one_thread
from distsafe.policies.architecture import Architecture
from distsafe.policies.encoding import Encoding
from distsafe.policies.heads import Categorical
from distsafe.policies.network import NetworkPolicy
from distsafe.search.cloud import Cloud
from distsafe.search.labelling import Labeller, label_members

POLICIES, EPISODES, LENGTH = 1000, 4000, 50
PLAIN_POLICIES = 50
SHAPE = Architecture(32, (64, 64), 2, skip=False)


def workload() -> tuple[NetworkPolicy, Log]:
    rng, rows = np.random.default_rng(7), EPISODES * LENGTH
    seen = Observations.of_matrix(rng.normal(size=(rows, 32)))
    parameters = rng.normal(0, 0.15, SHAPE.size).astype(np.float32)
    space = ActionSpace.of_count(2)
    policy = NetworkPolicy(space, Encoding.fit(seen), SHAPE, Categorical(), parameters)
    actions, logp, probs = policy.sample(seen, rng)
    rewards, keys = rng.random(rows) * (0.9 + 0.1 * actions), np.arange(EPISODES, dtype=np.uint64)
    log = Log(np.arange(0, rows + 1, LENGTH), space, seen, actions, rewards, logp, keys)
    return policy, replace(log, probs=np.ascontiguousarray(probs))


def plain_loop(policy: NetworkPolicy, log: Log, cloud: Cloud) -> None:
    """One torch call over the whole log for each policy, and the paper's cheaper bound."""
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(linear(32, 64), relu(), linear(64, 64), relu(), linear(64, 2))
    inputs = torch.from_numpy(policy.encoding.encode(log.observations).distinct)
    actions, logged = torch.from_numpy(log.actions)[:, None], torch.from_numpy(log.logp)
    returns = log.per_episode(log.rewards) / LENGTH
    with torch.no_grad():
        for number in range(PLAIN_POLICIES):
            for module, layer in zip(
                network[::2], SHAPE.layers(cloud.parameters(number)), strict=True
            ):
                module.weight.copy_(torch.from_numpy(layer[:-1].T))
                module.bias.copy_(torch.from_numpy(layer[-1]))
            logp = network(inputs).log_softmax(1).gather(1, actions)[:, 0]
            weights = (logp - logged).view(EPISODES, LENGTH).sum(1).exp().numpy()
            cut_bound(weights * returns, 0.1, 3.0)


def peak_flops() -> dict[str, float]:
    """The best rate of square single-precision products, through each library."""
    rates: dict[str, float] = {}
    for size in (512, 1024, 2048):
        a, b, out = (torch.rand(size, size) for _ in range(3))
        products = {
            "torch.mm": partial(torch.mm, a, b, out=out),
            "numpy": partial(np.matmul, a.numpy(), b.numpy(), out=out.numpy()),
        }
        if torch.backends.mkldnn.is_available():
            linear = torch.ops.mkldnn._linear_pointwise
            products["oneDNN"] = partial(linear, a, b, None, "none", [], "")
        for name, multiply in products.items():

            def work(multiply=multiply, repeats=(2048 // size) ** 3):
                for _ in range(repeats):
                    multiply()

            rates[name] = max(rates.get(name, 0), 2 * 2048**3 / seconds(work, 4))
    return rates


def measure() -> list[dict]:
    policy, log = workload()
    cloud = Cloud(policy.parameters, np.full(SHAPE.size, 0.005, np.float32), 0, True)
    tasks = [range(at, at + 20) for at in range(0, POLICIES, 20)]
    scale = ReturnScale(0, LENGTH, min_reward=0)

    def bound_all(executor, tasks=tasks):
        labeller = Labeller.of(policy, log, scale, "betting", 0.1, "cpu")
        executor.map(label_members, (labeller, cloud), tasks)

    with one_thread():
        bound_all(InProcess(), tasks[:1])
        peak = peak_flops()
        ours = seconds(lambda: bound_all(InProcess()), 1)
        plain = seconds(lambda: plain_loop(policy, log, cloud), 1) * POLICIES / PLAIN_POLICIES
    with ray_session(2, None):
        on_actors = []
        for count in (1, 2):
            with closing(ActorPool(count)) as pool:
                bound_all(pool, tasks[:6])
                on_actors.append(seconds(lambda: bound_all(pool), 1))
    flops = 2 * (32 * 64 + 64 * 64 + 64 * 2) * log.decisions * POLICIES
    return [
        row("scoring_vs_plain_torch", plain / ours, 3.5, seconds=ours, plain_seconds=plain),
        row(
            "scoring_share_of_peak",
            flops / ours / max(peak.values()),
            0.7,
            ours=flops / ours,
            peaks=peak,
        ),
        row("two_actors_vs_one", on_actors[0] / on_actors[1], 1.7, seconds=on_actors),
    ]
