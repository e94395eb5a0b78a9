"""`plan` against what `improve` then does, on logs from far too small to ample.

The truth is the size at which half of all logs are certified, from a logistic fit.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from benchmarks.problems import Bandit, wide_bandit
from benchmarks.timing import row
from distsafe.api.improve import open_problem
from distsafe.certify import improvement
from distsafe.certify.outlook import outlook
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.parallel import InProcess
from distsafe.search.gradient import Gradient
from distsafe.seeds import stream, subseed

CLICKS = Bandit.of_means([0.5, 0.3, 0.2], [[0.3, 0.4, 0.3], [0.3, 0.2, 0.4], [0.4, 0.3, 0.3]])
UNIT_RANGE = {"return_range": (0, 1)}


def clicks(whole: bool) -> Callable:
    return lambda size, seed: (CLICKS.table(size, stream(seed, "log"), whole), UNIT_RANGE)


def transit(size: int, seed: int) -> tuple:
    env = registry.make("transit-benchmark")
    log = collect(env, env.behaviour(), size, seed, InProcess())
    return log, {"return_range": env.return_range, "min_reward": env.min_reward}


TASKS = {
    "clicks": (clicks(whole=True), (350, 700, 1400, 2800, 5600, 11_200), 40),
    "clicks_prob_only": (clicks(whole=False), (500, 1000, 2000, 4000, 8000, 16_000), 40),
    "wide_bandit": (lambda n, seed: wide_bandit(seed, n, True)[:2], (500, 1000, 2000, 4000), 12),
    "transit": (transit, (200, 400, 800, 1600, 3200), 12),
}


def trial(make: Callable, size: int, seed: int) -> tuple[float, float, bool]:
    """The planned episodes and chance, and the verdict. One search serves both commands."""
    with open_problem(*make(size, seed)) as (source, problem, executor):
        proposed = improvement.propose(problem, Gradient(), seed, executor)
        planned = outlook(problem, proposed)
        result = improvement.certify(source, problem, proposed, executor).certificate
    return planned["episodes_needed"] or np.inf, planned["chance"], result["certified"]


def even_chance_size(sizes: Sequence[int], rates: np.ndarray) -> float:
    def loss(parameters: np.ndarray) -> float:
        logits = parameters[1] * (np.log(sizes) - parameters[0])
        return float(np.sum(np.logaddexp(0, logits) - rates * logits))

    return float(np.exp(minimize(loss, [np.log(sizes).mean(), 1.0]).x[0]))


def study(name: str, seed: int = 0) -> list[dict]:
    make, sizes, count = TASKS[name]
    trials = [[trial(make, n, subseed(seed, name, n, t)) for t in range(count)] for n in sizes]
    needed, chances, certified = np.moveaxis(np.array(trials), 2, 0)
    truth, rows = even_chance_size(sizes, certified.mean(axis=1)), []
    for size, planned, chance, passed in zip(sizes, needed, chances, certified, strict=True):
        ratios = planned[np.isfinite(planned)] / truth
        ratio = float(np.median(ratios)) if len(ratios) else np.inf
        rows.append(
            row(
                f"plan_closeness_{name}_{size}",
                min(ratio, 1 / ratio),
                0.5,
                true_episodes=round(truth),
                median_ratio=ratio if len(ratios) else None,
                answered=len(ratios) / count,
                within_two=float(np.mean(np.abs(np.log2(ratios)) <= 1)) if len(ratios) else None,
                planned_chance=float(chance.mean()),
                certified=float(passed.mean()),
            )
        )
    return rows


def measure() -> list[dict]:
    return [found for name in TASKS for found in study(name)]
