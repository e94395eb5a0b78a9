"""Act with a policy, and log what the next cycle needs."""

import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from filelock import FileLock

from distsafe.certify.results import load_result
from distsafe.errors import InputError
from distsafe.logs.declared import Declared
from distsafe.logs.journal import SUFFIX, TERMINATED, TRUNCATED, Journal
from distsafe.logs.log import Label
from distsafe.logs.writing import check_format, write_log
from distsafe.policies import serving
from distsafe.seeds import stream


class Decision(NamedTuple):
    episode: str
    action: Label | np.ndarray


class LoggingPolicy:
    """Draws actions from the policy in a result folder, and keeps their log in the file `log`.

    Each call is on disk, in a journal beside the log, before it returns. After a crash, open the
    same log again and carry on. Threads may share one of these, and processes one log.
    """

    def __init__(self, policy: str | Path, log: str | Path, *, seed: int | None = None) -> None:
        self._policy, certificate = load_result(Path(policy))
        self._log, self._seed = Path(log), seed
        check_format(self._log)
        journal = self._log.with_name(self._log.name + SUFFIX)
        if self._log.exists() and not journal.exists():
            raise InputError(f"{log} exists, and has no journal to continue. Choose another file.")
        journal.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{journal}.lock"):
            self._journal = Journal(journal)
        with self._journal.transaction():
            if self._journal.settle("policy", self._policy.digest()) != self._policy.digest():
                raise InputError(f"{log} is the log of another policy. Give each its own file.")
            self._declared = Declared(**self._journal.settle("declared", _declared(certificate)))

    def act(
        self,
        observation: Any,
        episode: str | None = None,
        *,
        allowed: Sequence[Label] | None = None,
        unit: str | int | None = None,
    ) -> Decision:
        """Draw an action for a dict of columns. Without `episode`, a new one begins."""
        seen = serving.flattened(observation, self._policy)
        journal = self._journal
        with journal.transaction():
            kinds = [f"{n} ({'text' if isinstance(v, str) else 'number'})" for n, v in seen.items()]
            self._require_as_before("observation columns", sorted(kinds))
            if episode is None:
                self._require_as_before("units", "absent" if unit is None else "given")
                episode = uuid.uuid4().hex
                journal.begin(episode, time.time(), None if unit is None else str(unit))
            choice = serving.choose(self._policy, seen, allowed, self._generator())
            journal.add_decision(episode, choice)
        labels = self._policy.space.labels
        return Decision(episode, labels[choice["action"]] if labels else np.array(choice["action"]))

    def record(
        self,
        episode: str,
        reward: float,
        *,
        terminated: bool = False,
        truncated: bool = False,
        extras: Mapping[str, float] | None = None,
    ) -> None:
        """The reward of the episode's last decision, and whether that ended the episode."""
        others = {name: serving.number(value, name) for name, value in (extras or {}).items()}
        for name in others:
            serving.require_free(name)
        with self._journal.transaction():
            for column in self._journal.settle("observation columns", []) if others else ():
                if (name := column.rpartition(" (")[0]) in others:
                    raise InputError(f"{name!r} is an observation. Give the extra another name.")
            self._require_as_before("extras", sorted(others))
            self._journal.add_reward(episode, serving.number(reward, "reward"), others)
            if terminated or truncated:
                self._journal.end(episode, TERMINATED if terminated else TRUNCATED)

    def end(self, episode: str, *, truncated: bool = False) -> None:
        """End an episode whose last reward was recorded before its end was known."""
        with self._journal.transaction():
            self._journal.end(episode, TRUNCATED if truncated else TERMINATED)

    @property
    def unfinished(self) -> list[str]:
        """The episodes that are still running, oldest first."""
        with self._journal.transaction(writing=False):
            return self._journal.unfinished()

    def flush(self) -> int:
        """Write the log, and return its number of episodes.

        It stops before the oldest unfinished episode, since skipping that would favour short ones.
        """
        with FileLock(f"{self._journal.path}.lock"):
            with self._journal.transaction(writing=False):
                rows = list(takewhile(lambda row: row.ending, self._journal.rows()))
            if not rows:
                return 0
            log = serving.log_of(rows, self._policy.space)
            write_log(log, self._log, self._declared.return_range, self._declared.min_reward)
        return log.episodes

    def close(self) -> None:
        try:
            self.flush()
            running = self.unfinished
        finally:
            self._journal.close()
        if running:
            warnings.warn(
                f"{self._log} stops before episode {running[0]}, the oldest of {len(running)} "
                "unfinished ones. The rest is safe in the journal, and follows once they end.",
                stacklevel=2,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _generator(self) -> np.random.Generator:
        """A new one for each decision, so that neither a restart nor a fork repeats a draw."""
        if self._seed is None:
            return np.random.default_rng()
        return stream(self._seed, "serving", self._journal.decisions())

    def _require_as_before(self, what: str, value: Any) -> None:
        if (first := self._journal.settle(what, value)) != value:
            raise InputError(
                f"This log's {what} are {first!s:.300}, and now they are {value!s:.300}. Keep "
                "them the same, or start another log."
            )


def _declared(certificate: dict[str, Any]) -> dict[str, Any]:
    """A log's own return range is undiscounted."""
    scale = certificate.get("goal", {}).get("scale")
    if not scale or scale["discount"] != 1:
        return {}
    return asdict(Declared(scale["low"], scale["high"], scale["min_reward"]))
