"""Log episodes of an environment."""

from pathlib import Path
from typing import Any

from distsafe.api.inputs import UNIFORM, known_policy, refuse_replacing
from distsafe.certify.provenance import KnownPolicy
from distsafe.cluster.executors import open_executor
from distsafe.envs import environment, registry
from distsafe.limits import COLLECTED_EPISODES, require_within
from distsafe.logs.declared import Declared
from distsafe.logs.writing import write_log
from distsafe.parallel import InProcess
from distsafe.policies.foreign import ForeignPolicy
from distsafe.policies.policy import UniformPolicy
from distsafe.seeds import subseed


def collect(
    env: str | Path,
    *,
    episodes: int,
    out: str | Path,
    policy: Any = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
) -> dict[str, Any]:
    """Write a log of `policy`, or of the environment's own behaviour policy."""
    require_within(episodes, COLLECTED_EPISODES, "episodes to log", "Write several files.")
    refuse_replacing(out, Declared.is_stamped)
    world = registry.make(env)
    if policy is None:
        actor = world.behaviour()
    elif isinstance(policy, str) and policy == UNIFORM:
        actor = UniformPolicy(world.behaviour().space)
    else:
        actor = known_policy(policy).policy
    if isinstance(actor, ForeignPolicy):
        actor = actor.fitted_to(environment.collect(world, world.behaviour(), 2, 0, InProcess()))
    if policy is not None:
        # Under one seed, two policies' logs would share ids and luck, and not be independent.
        seed = subseed(seed, KnownPolicy(actor).digest)
    with open_executor(workers, address) as executor:
        log = environment.collect(world, actor, episodes, seed, executor)
    write_log(log, out, world.return_range, world.min_reward)
    returns = log.per_episode(log.rewards)
    return {
        "episodes": log.episodes,
        "decisions": log.decisions,
        "mean_return": float(returns.mean()),
        "standard_error": float(returns.std() / log.episodes**0.5),
        "return_range": world.return_range,
        "out": str(out),
    }
