"""Decisions and rewards, each on disk before it is acted on. Processes may share one journal."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.declared import Declared

SUFFIX = ".journal"
VERSION = 1
TERMINATED, TRUNCATED = "terminated", "truncated"
_WAIT_SECONDS = 60
_TABLES = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS episodes (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, time REAL NOT NULL, unit TEXT, ending TEXT
);
CREATE TABLE IF NOT EXISTS decisions (
    number INTEGER PRIMARY KEY, episode INTEGER NOT NULL, choice TEXT NOT NULL,
    reward REAL, extras TEXT
);
CREATE INDEX IF NOT EXISTS by_episode ON decisions (episode);
INSERT OR IGNORE INTO facts VALUES ('format_version', '{VERSION}');
COMMIT;
"""


class Row(NamedTuple):
    episode: str
    time: float
    unit: str | None
    ending: str | None
    choice: str
    reward: float | None
    extras: str | None


class Journal:
    """Every method but `close` and `rewards` runs inside `transaction`."""

    def __init__(self, path: Path, create: bool = True) -> None:
        self.path, self._lock = path, threading.Lock()
        with self._failing():
            self._db = sqlite3.connect(
                path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.executescript("PRAGMA synchronous = FULL;" + _TABLES * create)
            if (found := self.fact("format_version")) > VERSION:
                raise InputError(f"{path} has journal format {found}. Upgrade distsafe.")

    @classmethod
    def existing(cls, path: Path) -> "Journal":
        if not path.is_file():
            raise InputError(f"There is no journal at {path}. Give one that LoggingPolicy wrote.")
        return cls(path, create=False)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        with self._lock, self._failing(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def fact(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(found[0]) if found else None

    def settle(self, name: str, value: Any) -> Any:
        """Whichever value was first given for this name."""
        self._db.execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", (name, json.dumps(value)))
        return self.fact(name)

    def decisions(self) -> int:
        return self._db.execute("SELECT coalesce(max(number), 0) FROM decisions").fetchone()[0]

    def unfinished(self) -> list[str]:
        query = "SELECT id FROM episodes WHERE ending IS NULL ORDER BY number"
        return [episode for (episode,) in self._db.execute(query)]

    def begin(self, episode: str, time: float, unit: str | None) -> None:
        """Times rise strictly, so that they keep the order even if the clock is set back."""
        last = self._db.execute("SELECT time FROM episodes ORDER BY number DESC LIMIT 1").fetchone()
        time = max(time, last[0] + 1e-6) if last else time
        query = "INSERT INTO episodes (id, time, unit) VALUES (?, ?, ?)"
        self._db.execute(query, (episode, time, unit))

    def add_decision(self, episode: str, choice: dict[str, Any]) -> None:
        number, awaiting = self._running(episode)
        if awaiting:
            raise InputError(f"Episode {episode!r} awaits a reward. Record one, even if it is 0.")
        query = "INSERT INTO decisions (episode, choice) VALUES (?, ?)"
        self._db.execute(query, (number, json.dumps(choice)))

    def add_reward(self, episode: str, reward: float, extras: dict[str, float]) -> None:
        if not (awaiting := self._running(episode)[1]):
            raise InputError(f"The last decision of episode {episode!r} has its reward already.")
        query = "UPDATE decisions SET reward = ?, extras = ? WHERE number = ?"
        self._db.execute(query, (reward, json.dumps(extras), awaiting))

    def end(self, episode: str, ending: str) -> None:
        number, awaiting = self._running(episode)
        if awaiting:
            raise InputError(f"Episode {episode!r} awaits a reward. End it by recording that.")
        self._db.execute("UPDATE episodes SET ending = ? WHERE number = ?", (ending, number))

    def rows(self) -> Iterator[Row]:
        """In the order in which the episodes began."""
        query = (
            "SELECT id, time, unit, ending, choice, reward, extras FROM episodes "
            "JOIN decisions ON episode = episodes.number ORDER BY episode, decisions.number"
        )
        return map(Row._make, self._db.execute(query))

    def rewards(self) -> pa.Table:
        """What the monitor reads, unfinished episodes included."""
        with self.transaction(writing=False):
            declared = Declared(**self.fact("declared") or {})
            kept = [(r.episode, r.reward or 0.0, bool(r.ending), r.unit) for r in self.rows()]
        if not kept:
            raise InputError(f"There are no decisions in {self.path} yet.")
        names = ("episode", "reward", TERMINATED, "unit")[: 3 if kept[0][3] is None else 4]
        columns = dict(zip(names, map(list, zip(*kept, strict=True)), strict=False))
        return declared.in_metadata(pa.table(columns))

    def _running(self, episode: str) -> tuple[int, int | None]:
        """The episode's number, and that of its decision without a reward, if it has one."""
        query = "SELECT number, ending FROM episodes WHERE id = ?"
        found = self._db.execute(query, (str(episode),)).fetchone()
        if found is None or found[1]:
            raise InputError(
                f"Episode {episode!r} {'has ended' if found else 'is unknown'}. Give the id that "
                "`act` returned for an episode that is still running."
            )
        query = (
            "SELECT number, reward FROM decisions WHERE episode = ? ORDER BY number DESC LIMIT 1"
        )
        last = self._db.execute(query, (found[0],)).fetchone()
        return found[0], last[0] if last and last[1] is None else None

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the journal {self.path}: {error}. It must be one that distsafe "
                "wrote, on a local disk with room."
            ) from error
