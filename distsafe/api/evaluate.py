"""Bound the value of a given policy."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

from distsafe import storage
from distsafe.api.inputs import UNIFORM, Reading, opened
from distsafe.certify import estimated, evaluation
from distsafe.certify.comparison import compare
from distsafe.cluster.executors import open_executor
from distsafe.logs.source import open_log


def evaluate(
    log: Any,
    *,
    policy: Any = None,
    delta: float = 0.1,
    bound: str = "betting",
    out: str | Path | None = None,
    estimate_propensities: bool = False,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Evaluate `policy`, or without one the policy in the log's `target_*` columns."""
    blind = policy is None or (isinstance(policy, str) and policy == UNIFORM)
    options = {
        "need_observations": estimate_propensities or not blind,
        "allow_missing_propensities": estimate_propensities,
        "need_key_order": False,
    }
    with ExitStack() as stack:
        source, scale, known = stack.enter_context(opened(log, reading, policy, **options))
        if estimate_propensities:
            completed = estimated.with_estimated_propensities(source.read_all(), seed)
            source = stack.enter_context(open_log(completed))
        executor = stack.enter_context(open_executor(workers, address))
        result = evaluation.evaluate(source, scale, known, delta, bound, seed, executor)
        if out is not None:
            first = source.read(source.parts[0])
            result["comparison"] = compare(first, known.policy if known else None)
    if estimate_propensities:
        result.update(guaranteed=False, warnings=[estimated.CAVEAT, *result["warnings"]])
    if out is not None:
        storage.write_json(Path(out) / evaluation.EVALUATION_FILE, "evaluation", 1, result)
    return result
