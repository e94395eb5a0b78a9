"""Where work runs. The answer never depends on it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from distsafe import progress

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str = "",
    ) -> list[Result]:
        """`function(shared, item)` for each item, in order, under a progress bar named `label`.

        `function` must be pure, since it may run twice. `shared` is sent to workers once.
        """


class InProcess:
    """Runs everything in the calling process."""

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str = "",
    ) -> list[Result]:
        with one_thread():
            return [function(shared, item) for item in progress.track(items, label, len(items))]


@contextmanager
def one_thread() -> Iterator[None]:
    """Threaded sums round differently with each thread count, which would break repeatability."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 0
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if torch:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
