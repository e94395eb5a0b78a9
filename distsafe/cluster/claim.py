"""An output folder belongs to one command, and to one process at a time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from distsafe import storage
from distsafe.errors import InputError

COMMAND = "command.json"
WORK = (
    "result.json",
    "results.parquet",
    "certificate.json",
    "policy.safetensors",
    "agent.safetensors",
    "checkpoint/[!.]*",
    "checkpoints/[!.]*",
    "draws/[!.]*",
    "runs/[!.]*",
)


@contextmanager
def claimed(folder: Path, command: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for `command`, unless it is in use or holds another command's work."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is working in {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error}. Choose another folder.") from None
    try:
        if any(next(folder.glob(pattern), None) for pattern in WORK):
            _require_same(folder, json.loads(json.dumps(command)))
        else:
            storage.write_json(folder / COMMAND, "command", 1, command)
        yield
    finally:
        lock.release()


def _require_same(folder: Path, command: dict[str, Any]) -> None:
    if not (folder / COMMAND).exists():
        raise InputError(f"{folder} holds the results of another command. Choose another folder.")
    earlier = storage.read_json(folder / COMMAND, "command", 1)
    if change := next(_changes(earlier, command, ()), None):
        raise InputError(
            f"The output folder holds work from a different command: {change}. "
            "Repeat that command to resume it, or choose another folder."
        )


def _changes(earlier: Any, now: Any, keys: tuple[str, ...]) -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(now, dict):
        for key in {**earlier, **now}:
            yield from _changes(earlier.get(key), now.get(key), (*keys, key))
    elif earlier != now and keys[0] == "inputs":
        yield f"{keys[-1]} has changed"
    elif earlier != now:
        yield f"{'.'.join(keys)} was {earlier!r:.200} and is now {now!r:.200}"
