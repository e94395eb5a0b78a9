"""A policy that distsafe did not make."""

import copy
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe import limits
from distsafe.errors import InputError, unknown_name
from distsafe.logs.arrays import to_arrow, to_numpy
from distsafe.logs.log import ActionSpace, Label, Log
from distsafe.logs.observations import Observations
from distsafe.policies import answers
from distsafe.policies.adapters import NO_DENSITY, adapter_for, as_array
from distsafe.policies.policy import Policy
from distsafe.seeds import stream

OUTPUTS = ("probabilities", "logits", "actions", "gaussian")
UNKNOWN_SPACE = ActionSpace()
_BLOCK_ROWS = 16_384
_PROBED_EPISODES = 256


class ForeignPolicy(Policy):
    """A function, torch module, d3rlpy algorithm or RLlib module, and how to call it.

    `outputs` says what a function or torch module returns for a batch of observations; a torch
    distribution speaks for itself. `actions` lists the actions in the order of the outputs, by
    default 0, 1, 2, ... `columns` lists the observation columns in the order of the inputs, by
    default obs_0, obs_1, ... With `by_name` the model gets a dict of columns, not a matrix.
    With `greedy` the policy always takes its likeliest action.
    """

    def __init__(
        self,
        model: Any,
        *,
        outputs: str = "probabilities",
        actions: int | Sequence[Label] | None = None,
        columns: Sequence[str] = (),
        by_name: bool = False,
        greedy: bool | None = None,
    ) -> None:
        if outputs not in OUTPUTS:
            raise unknown_name("kind of outputs", outputs, OUTPUTS)
        self.adapter, self.outputs, self.by_name = adapter_for(model, greedy), outputs, by_name
        self.columns = (columns,) if isinstance(columns, str) else tuple(columns)
        self.space = UNKNOWN_SPACE if actions is None else _declared(actions)
        self._behaviour = b""

    @property
    def manner(self) -> str:
        """How the model is taken to act, for a result's assumptions."""
        if self.adapter.greedy or self.outputs == "actions":
            return f"{self.adapter.name} always takes its first choice"
        return f"{self.adapter.name} draws each action from the distribution that it returns"

    def digest(self) -> str:
        """Of the model's weights, if it has any, and of its answers on the log it was fitted to."""
        sha = hashlib.sha256(repr((self.space, self.adapter.greedy)).encode() + self._behaviour)
        for weights in self.adapter.weights():
            sha.update(weights)
        return sha.hexdigest()

    def fitted_to(self, log: Log, columns: Sequence[str] = ()) -> "ForeignPolicy":
        """A copy that knows its actions, after a trial on some of the log's observations."""
        probe = log.take(np.arange(min(log.episodes, _PROBED_EPISODES)))
        rows = np.arange(min(probe.decisions, _BLOCK_ROWS // 4))
        seen, fitted = probe.observations.take(rows), copy.copy(self)
        fitted.columns = self.columns or tuple(columns)
        fitted.space = fitted._space_for(seen, log.space)

        def behaviour(rows: np.ndarray) -> np.ndarray:
            if fitted.space.is_discrete:
                return fitted.probs(seen.take(rows))
            return np.exp(fitted._log_densities(seen.take(rows), probe.actions[rows]))

        whole, some = behaviour(rows), rows[::-2]
        differing = ~np.isclose(whole[some], behaviour(some), rtol=1e-2, atol=1e-4)
        # A near tie between two actions can fall either way, since sums round by batch size.
        if differing.mean() > 0.005:
            raise InputError(
                "The policy gave different answers for the same observations. Each row's answer "
                "must follow from that row alone: return probabilities, not a sampled action."
            )
        # Rounded sums, so that another machine's arithmetic seldom changes the digest.
        sums = stream(0, "behaviour").normal(size=(4, whole.size)) @ whole.ravel()
        fitted._behaviour = repr((np.round(sums, 2) + 0.0).tolist()).encode()
        return fitted

    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        blocks = [np.empty((0, len(self.space.labels)))] * (not len(observations))
        for rows, answer in self._answers(observations):
            if answers.is_density(answer, self.outputs):
                raise InputError("This policy's actions are continuous: it has only densities.")
            allowed = None if mask is None else mask[rows]
            blocks.append(
                answers.probabilities(answer, self.outputs, self.space.labels, len(rows), allowed)
            )
        probs = np.concatenate(blocks)
        if self.adapter.greedy:
            return (probs.argmax(axis=1)[:, None] == np.arange(probs.shape[1])).astype(np.float64)
        return probs

    def on_log(self, log: Log) -> tuple[np.ndarray, np.ndarray | None]:
        if self.space.is_discrete:
            return super().on_log(log)
        return self._log_densities(log.observations, log.actions), None

    def sample(
        self, observations: Observations, rng: np.random.Generator, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        if self.space.is_discrete:
            return super().sample(observations, rng, mask)
        import torch

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            blocks = [
                as_array(answers.density(answer, len(rows)).sample()).reshape(len(rows), -1)
                for rows, answer in self._answers(observations)
            ]
        actions = np.concatenate(blocks)
        return actions, self._log_densities(observations, actions), None

    def _space_for(self, seen: Observations, logged: ActionSpace) -> ActionSpace:
        _, answer = next(self._answers(seen))
        if answers.is_density(answer, self.outputs) != (not logged.is_discrete):
            if logged.is_discrete:
                raise InputError("The policy's actions are continuous, and the log's are not.")
            raise InputError(
                f"The log's actions are continuous. {NO_DENSITY} Return a torch distribution, or "
                "(means, standard deviations) with ForeignPolicy(model, outputs='gaussian')."
            )
        if not logged.is_discrete:
            if self.adapter.greedy:
                raise InputError(NO_DENSITY)
            width = answers.width_of(answers.density(answer, len(seen)))
            if width != logged.dimensions:
                raise InputError(
                    f"The policy's actions have {width} entries, and the log's have "
                    f"{logged.dimensions}. Use a policy made for this log's actions."
                )
            return logged
        if self.space.labels or self.outputs == "actions":
            return self.space if self.space.labels else logged
        numbered = _declared(self.probs(seen).shape[1])
        if strangers := [label for label in logged.labels if label not in numbered.labels]:
            raise InputError(
                f"The policy has {len(numbered.labels)} outputs, and nothing says which is the "
                f"action {strangers[0]!r}. List its actions, in the order of its outputs, in "
                "distsafe.ForeignPolicy(model, actions=[...])."
            )
        return numbered

    def _log_densities(self, observations: Observations, actions: np.ndarray) -> np.ndarray:
        logp = np.empty(len(actions))
        for rows, answer in self._answers(observations):
            logp[rows] = answers.log_density(answers.density(answer, len(rows)), actions[rows])
        return logp

    def _answers(self, observations: Observations) -> Iterator[tuple[np.ndarray, Any]]:
        names = self._input_names(observations)
        for start in range(0, len(observations), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, len(observations)))
            yield rows, self.adapter(self._inputs(observations.take(rows), names))

    def _inputs(self, seen: Observations, names: list[str]) -> Any:
        place = {name: column for column, name in enumerate(seen.names)}
        if not self.by_name:
            return np.ascontiguousarray(seen.numbers[:, [place[name] for name in names]])
        return {
            name: _as_written(seen.numbers[:, place[name]])
            if name in place
            else np.array(seen.categories[name].to_pylist(), dtype=object)
            for name in names
        }

    def _input_names(self, seen: Observations) -> list[str]:
        """A file's order of columns is never relied on, since exports change it."""
        present = [*seen.names, *seen.categories]
        names = [name for column in self.columns for name in _entries(column, present)]
        if not self.columns:
            numbered = all(n.startswith("obs_") and n[4:].isdecimal() for n in present)
            if not (numbered or self.by_name or len(present) == 1):
                raise InputError(
                    f"Nothing says in which order the policy takes the columns {present[0]!r}, "
                    f"{present[1]!r}, ... List them in ForeignPolicy(model, columns=[...])."
                )
            names = sorted(present, key=lambda name: int(name[4:])) if numbered else present
        if not self.by_name and (text := [name for name in names if name in seen.categories]):
            raise InputError(
                f"The column {text[0]!r} is text, which a matrix cannot hold. Take a dict of "
                "columns with distsafe.ForeignPolicy(model, by_name=True)."
            )
        return names


def _as_written(numbers: np.ndarray) -> np.ndarray:
    """In double precision, with 0.7 as 0.7 and not 0.69999999, for rules with thresholds."""
    shortest = to_numpy(to_arrow(numbers).cast(pa.string()).cast(pa.float64()))
    return np.where(numbers == np.rint(numbers), numbers, shortest)


def _entries(column: str, present: list[str]) -> list[str]:
    """The column itself, or the entries of a list column."""
    if column in present:
        return [column]
    known, entries = set(present), list[str]()
    while (entry := f"{column}_{len(entries)}") in known:
        entries.append(entry)
    if not entries:
        raise InputError(f"The policy needs the observation column {column!r}. Add it.")
    return entries


def _declared(actions: int | Sequence[Label]) -> ActionSpace:
    count = len(actions) if hasattr(actions, "__len__") else int(actions)
    limits.require_within(count, limits.ACTIONS, "actions", "Group them into fewer.")
    listed = actions if hasattr(actions, "__len__") else range(count)
    labels = tuple(np.asarray(label).item() for label in listed)  # type: ignore[union-attr]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"The policy's actions are {actions!r:.80}. List each one once.")
    return ActionSpace(labels)
