"""Searches and algorithms by name, ours and users' alike, from entry points."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from distsafe.errors import unknown_name

SEARCHES = "distsafe.searches"
ALGORITHMS = "distsafe.algorithms"


@cache
def load(group: str, name: str) -> Any:
    entries = entry_points(group=group)
    if name not in entries.names:
        raise unknown_name("search" if group == SEARCHES else "algorithm", name, entries.names)
    return entries[name].load()
