"""Look a log over before anything is asked of it."""

from typing import Any, Unpack

from distsafe.api.inputs import Reading, opened_unscaled
from distsafe.certify.diagnosis import diagnose
from distsafe.cluster.executors import open_executor


def check(
    log: Any,
    *,
    policy: Any = None,
    workers: int | None = None,
    address: str | None = None,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Overlap, effective sample size, the fit of the propensities, and what to fix.

    No figure depends on a reward, so this needs no return range and spends no delta.
    """
    with (
        opened_unscaled(log, reading, policy) as (source, known),
        open_executor(workers, address) as executor,
    ):
        return diagnose(source, known.policy if known else None, executor)
