"""Summaries of a log's parts that add up to a summary of the whole."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, Self, TypeVar

from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor, InProcess

Summary = TypeVar("Summary")
_PARTS_AT_ONCE = 64


@dataclass(frozen=True)
class Additive:
    """Evidence from one piece of a log, which adds to that of another field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(_add(getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        )


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return tuple(map(_add, left, right))
    return None if left is None else left + right


def summed(
    summarise: Callable[[Log], Summary], source: LogSource, executor: Executor, label: str = ""
) -> Summary:
    """The sum of `summarise` over the parts, always in the same order."""
    parts = source.parts
    if len(parts) == 1:
        executor, label = InProcess(), ""
    summaries = (
        summary
        for at in range(0, len(parts), _PARTS_AT_ONCE)
        for summary in executor.map(
            _read, (summarise, source), parts[at : at + _PARTS_AT_ONCE], label
        )
    )
    return reduce(operator.add, summaries)


def _read(job: tuple[Callable[[Log], Summary], LogSource], part: Any) -> Summary:
    summarise, source = job
    return summarise(source.read(part))
