"""A log's transitions, chosen so that no outcome is likelier to be counted than another."""

from dataclasses import replace
from typing import Any

import numpy as np

from distsafe.envs.tabular_env import NEXT_STATE_COLUMN, STATE_COLUMN
from distsafe.errors import InputError
from distsafe.explore.checks import Place
from distsafe.explore.task import TabularTask, Transitions
from distsafe.logs.columns import fold
from distsafe.logs.formats.files import open_tables
from distsafe.logs.log import Log
from distsafe.logs.options import LogOptions
from distsafe.logs.source import open_log


def read_log(source: Any) -> Log:
    """A log's file or table, which needs no probabilities."""
    if isinstance(source, Log):
        return source
    options = LogOptions(allow_missing_propensities=True)
    if NEXT_STATE_COLUMN in map(fold, open_tables(source, options)[0].head.column_names):
        options = replace(options, extras=[NEXT_STATE_COLUMN])
    with open_log(source, options) as opened:
        return opened.read_all()


def transitions_of(log: Log, task: TabularTask) -> Transitions:
    """Checked transitions: all of them where `next_state` is logged."""
    states, actions = _states(log), _actions(log)
    successors = np.roll(states, -1)
    last_rows = log.offsets[1:] - 1
    rows = np.arange(log.decisions)
    if NEXT_STATE_COLUMN in log.extras:
        successors[last_rows] = log.extras[NEXT_STATE_COLUMN][last_rows]
        for row in np.flatnonzero(successors != log.extras[NEXT_STATE_COLUMN])[:1]:
            raise InputError(
                f"The {NEXT_STATE_COLUMN}{_place(log, rows)(row)} is missing or is not the state "
                "of the next row. Correct the column, or the order of the rows."
            )
        _require_terminal_ends(log, task, successors[last_rows])
    else:
        _require_whole_episodes(log, task)
        successors[last_rows] = np.argmax(task.known.terminal)
        # At the horizon's step only a terminal next state could be told. Counting those alone
        # would overstate the chance of ending, so the step is left out whatever happened in it.
        rows = np.flatnonzero(log.steps < task.horizon - 1)
    seen = Transitions(states[rows], actions[rows], successors[rows], log.rewards[rows])
    return task.checked(seen, _place(log, rows))


def _require_terminal_ends(log: Log, task: TabularTask, last_states: np.ndarray) -> None:
    if log.terminated is None:
        return
    ended_early = log.terminated & (log.lengths < task.horizon)
    goes_on = ~np.isin(last_states, np.flatnonzero(task.known.terminal))
    for episode in np.flatnonzero(ended_early & goes_on)[:1]:
        raise InputError(
            f"Episode {log.name_of(episode)} is marked terminated, and its last "
            f"{NEXT_STATE_COLUMN} is not terminal. Log the state before any reset, or mark the "
            "episode as truncated."
        )


def _require_whole_episodes(log: Log, task: TabularTask) -> None:
    for episode in np.flatnonzero(log.lengths > task.horizon)[:1]:
        raise InputError(
            f"Episode {log.name_of(episode)} has {log.lengths[episode]} steps, and the horizon is "
            f"{task.horizon}. Give each episode an id of its own, or raise the horizon."
        )
    # Unmarked episodes count as complete, unless each is one row: then the ids are likely missing.
    has_episodes = log.decisions > log.episodes
    ended = task.known.terminal.any() & (has_episodes if log.terminated is None else log.terminated)
    for episode in np.flatnonzero((log.lengths < task.horizon) & ~ended)[:1]:
        raise InputError(
            f"Episode {log.name_of(episode)} stops after {log.lengths[episode]} of {task.horizon} "
            "steps without reaching a terminal state, so its last outcome is missing. Give the log "
            f"an episode column and a {NEXT_STATE_COLUMN} or terminated column, or set the horizon "
            "to its time limit."
        )


def _states(log: Log) -> np.ndarray:
    names = log.observations.names
    unnamed = names in (("obs",), ("obs_0",)) and not log.observations.categories
    if STATE_COLUMN not in names and not unnamed:
        raise InputError(
            f"The log has no {STATE_COLUMN} column of numbers. Add one that numbers the states."
        )
    column = names.index(STATE_COLUMN) if STATE_COLUMN in names else 0
    return log.observations.numbers[:, column].astype(np.float64)


def _actions(log: Log) -> np.ndarray:
    if not log.space.is_discrete or any(isinstance(label, str) for label in log.space.labels):
        raise InputError("The log's actions are not whole numbers. Number them from 0.")
    return np.array(log.space.labels)[log.actions]


def _place(log: Log, rows: np.ndarray) -> Place:
    def describe(position: int) -> str:
        episode = int(np.searchsorted(log.offsets, rows[position], side="right")) - 1
        return f" at step {log.steps[rows[position]]} of episode {log.name_of(episode)}"

    return describe
