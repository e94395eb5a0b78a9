"""What a sweep has finished. Only the driver writes it, so nodes need no shared folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distsafe import storage
from distsafe.cluster.shelf import Shelf

Row = dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    steps: int
    seconds: float
    packed: bytes = field(repr=False)


class SweepStore:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._last_part = max(self._numbers("runs"), default=0)
        self._checkpointed = set(self._numbers("checkpoints"))

    def rows(self) -> Iterator[list[Row]]:
        """Each run's latest row, a few at a time."""
        seen = bytearray()
        for number in reversed(self._numbers("runs")):
            rows = storage.read_json(self._path("runs", number), "sweep-runs", 1)["rows"]
            seen.extend(bytes(max(0, max(row["run"] for row in rows) + 1 - len(seen))))
            yield [row for row in rows if not seen[row["run"]]]
            for row in rows:
                seen[row["run"]] = True

    def add_rows(self, rows: list[Row]) -> None:
        self._last_part += 1
        self._write(self._path("runs", self._last_part), "sweep-runs", {"rows": rows})
        for run in self._checkpointed.intersection(row["run"] for row in rows):
            self._shelf.discard(self._checkpoint_path(run))
            self._checkpointed.remove(run)

    def checkpoint(self, run: int) -> Checkpoint | None:
        if run not in self._checkpointed:
            return None
        body, arrays = storage.read_arrays(self._checkpoint_path(run), "sweep-checkpoint", 1)
        return Checkpoint(body["steps"], body["seconds"], arrays["packed"].tobytes())

    def add_checkpoint(self, run: int, checkpoint: Checkpoint) -> None:
        body = {"steps": checkpoint.steps, "seconds": checkpoint.seconds}
        arrays = {"packed": np.frombuffer(checkpoint.packed, np.uint8)}
        storage.write_arrays(self._checkpoint_path(run), "sweep-checkpoint", 1, body, arrays)
        self._shelf.publish(self._checkpoint_path(run))
        self._checkpointed.add(run)

    def draws(self) -> dict[int, dict[str, Any]]:
        return {
            point: storage.read_json(self._path("draws", point), "sweep-draw", 1)["parameters"]
            for point in self._numbers("draws")
        }

    def add_draw(self, point: int, parameters: dict[str, Any]) -> None:
        self._write(self._path("draws", point), "sweep-draw", {"parameters": parameters})

    def _write(self, path: Path, kind: str, body: dict[str, Any]) -> None:
        storage.write_json(path, kind, 1, body)
        self._shelf.publish(path)

    def _numbers(self, folder: str) -> list[int]:
        stems = (path.stem for path in (self._shelf.folder / folder).glob("*"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def _path(self, folder: str, number: int) -> Path:
        return self._shelf.folder / folder / f"{number:07}.json"

    def _checkpoint_path(self, run: int) -> Path:
        return self._path("checkpoints", run).with_suffix(".safetensors")
