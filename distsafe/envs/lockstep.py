"""A log from episodes that were played side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distsafe.logs.log import ActionSpace, Log, offsets_of
from distsafe.logs.observations import Observations


class Round(NamedTuple):
    """The next decision of every episode that is still going."""

    episodes: np.ndarray
    observations: Observations
    actions: np.ndarray
    logp: np.ndarray
    probs: np.ndarray | None
    rewards: np.ndarray


def assemble(rounds: Sequence[Round], space: ActionSpace, terminated: np.ndarray) -> Log:
    offsets = offsets_of(np.bincount(np.concatenate([played.episodes for played in rounds])))
    rows = [offsets[played.episodes] + step for step, played in enumerate(rounds)]

    def gathered(pieces: list[np.ndarray]) -> np.ndarray:
        column = np.empty((offsets[-1], *pieces[0].shape[1:]), dtype=pieces[0].dtype)
        for where, piece in zip(rows, pieces, strict=True):
            column[where] = piece
        return column

    numbers = gathered([played.observations.numbers for played in rounds])
    probs = [played.probs for played in rounds if played.probs is not None]
    return Log(
        offsets=offsets,
        space=space,
        observations=Observations(rounds[0].observations.names, numbers),
        actions=gathered([played.actions for played in rounds]),
        rewards=gathered([played.rewards for played in rounds]),
        logp=gathered([played.logp for played in rounds]),
        probs=gathered(probs) if probs else None,
        keys=np.arange(len(terminated), dtype=np.uint64),
        terminated=terminated,
    )
