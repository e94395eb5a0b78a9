"""What `distsafe run` and sweeps need from an algorithm."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from distsafe.parallel import Executor
from distsafe.settings import Settings


class Experiment(Protocol):
    """A resumable loop. Stopping after any step and loading its checkpoint changes nothing.

    It may name its numbers in `step_metrics` and `result_metrics`, for sweeps to check beforehand.
    """

    @property
    def done(self) -> bool: ...

    def step(self) -> dict[str, float]:
        """Do the next piece of work, a second or more where there is that much; return metrics."""

    def save(self, folder: Path) -> None:
        """Write a checkpoint into an existing folder, replacing the last one atomically."""

    def load(self, folder: Path) -> None:
        """Continue from the checkpoint in `folder`, if it holds one."""

    def result(self) -> dict[str, Any]:
        """The JSON result once done. Its `kind` is "improvement" or "exploration"."""

    def write_outputs(self, folder: Path) -> None:
        """Write what users take away besides the result, such as the final policy."""


@dataclass(frozen=True)
class Algorithm:
    """An entry of the `distsafe.algorithms` entry-point group."""

    settings: type[Settings]
    build: Callable[[str, Any, int, Executor], Experiment]
    """Called with the environment's name or file, the settings, the seed and an executor."""
