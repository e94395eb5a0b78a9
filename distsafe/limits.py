"""Sizes past which input is refused. docs/logs.md lists them."""

from distsafe.errors import InputError

ACTIONS = 4_096
WORKERS = 10_000
SWEEP_RUNS = 1_000_000
INPUT_BYTES = 2**30
OBSERVATION_COLUMNS = 4_096
COLLECTED_EPISODES = 1_000_000
TABULAR_CELLS = 50_000_000  # horizon x states x actions


def require_within(size: int, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise InputError(f"Found {size:,} {what}, and the limit is {limit:,}. {remedy}")
