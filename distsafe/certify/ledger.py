"""The record of tests, which makes all candidates tried on the same episodes share one delta."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from distsafe import storage
from distsafe.certify.fingerprints import Sketch
from distsafe.errors import InputError

FIRST_SHARE = 0.8


@dataclass(frozen=True)
class Attempt:
    test: str
    """A digest of the candidate, of the test's settings and of the test episodes."""
    episodes: Sketch
    log: Sketch


def share_of_delta(number: int) -> float:
    """0.8, 0.1, 0.033, 0.017, ..., which sum to 1."""
    return FIRST_SHARE if number == 1 else (1 - FIRST_SHARE) / (number * (number - 1))


def ledger_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("DISTSAFE_STATE") or Path(state) / "distsafe") / "ledger"


def enter(attempt: Attempt) -> int:
    """Record an attempt before its test is run, and return its number."""
    folder, entry = ledger_folder(), _entry(attempt)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            number = number_of(attempt)
            if not entry.exists():
                arrays = attempt.episodes.arrays("test.") | attempt.log.arrays("log.")
                storage.write_arrays(entry, "ledger-entry", 1, {"number": number}, arrays)
            return number
    except OSError as error:
        raise InputError(
            f"Cannot keep the ledger of tests in {folder}: {error}. Set DISTSAFE_STATE to a "
            "folder that you can write to and that lasts."
        ) from error


def number_of(attempt: Attempt) -> int:
    """The number that an attempt would get, with nothing written. A repeat keeps its own."""
    if _entry(attempt).exists():
        return storage.read_arrays(_entry(attempt), "ledger-entry", 1)[0]["number"]
    files = ledger_folder().glob("[!.]*.safetensors")
    earlier = [_number_if_related(attempt, file) for file in files]
    return max(max(earlier, default=0), sum(map(bool, earlier))) + 1


def _entry(attempt: Attempt) -> Path:
    return ledger_folder() / f"{attempt.test}.safetensors"


def _number_if_related(attempt: Attempt, file: Path) -> int:
    body, arrays = storage.read_arrays(file, "ledger-entry", 1)
    episodes, log = (Sketch.from_arrays(arrays, prefix) for prefix in ("test.", "log."))
    related = episodes.overlaps(attempt.episodes) or log.resembles(attempt.log)
    return body["number"] if related else 0
