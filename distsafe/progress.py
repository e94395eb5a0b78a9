"""Progress bars on standard error, shown only inside `shown()`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Show the progress of whatever runs in this block."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a bar. An empty label shows none."""
    bars = _bars.get()
    if bars is None or not label:
        yield from items
        return
    task = bars.add_task(label, total=total)
    try:
        for item in items:
            yield item
            bars.advance(task)
    finally:
        bars.remove_task(task)


def say(message: str) -> None:
    """One line of progress, also where standard error is no terminal."""
    if (bars := _bars.get()) is not None:
        bars.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)
