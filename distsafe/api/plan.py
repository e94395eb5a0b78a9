"""Try settings without spending delta."""

from collections.abc import Mapping
from typing import Any, Unpack

from distsafe.api.improve import Aim, open_problem, search_named
from distsafe.certify import improvement
from distsafe.certify.outlook import outlook, without_outlook
from distsafe.search.search import Search


def plan(
    log: Any,
    *,
    search: str | Search = "gradient",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    **aim: Unpack[Aim],
) -> dict[str, Any]:
    """The chance that `improve` certifies with these arguments, and the episodes for an even one.

    It searches as `improve` does, but runs no test and leaves the ledger as it is.
    """
    method = search_named(search, settings)
    with open_problem(log, aim, workers, address) as (_, problem, executor):
        if reason := improvement.hopeless(problem):
            return without_outlook(problem, reason)
        return outlook(problem, improvement.propose(problem, method, seed, executor))
