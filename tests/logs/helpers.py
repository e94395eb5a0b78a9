from dataclasses import fields

import numpy as np
import pyarrow as pa
import pytest

from distsafe.errors import InputError
from distsafe.logs.hashing import hash_column
from distsafe.logs.options import LogOptions
from distsafe.logs.source import open_log


def read(log, **options):
    with open_log(log, LogOptions(**options)) as source:
        return source.read_all()


def refusal(log, **options):
    with pytest.raises(InputError) as error:
        read(log, **options)
    return str(error.value)


def table(**changes):
    """Episodes of two steps and one. A column given as None is left out."""
    columns = {
        "episode": ["a", "a", "b"],
        "step": [0, 1, 0],
        "obs_x": [1.5, 2.5, 3.5],
        "action": [0, 1, 1],
        "reward": [1.0, 2.0, 4.0],
        "prob": [0.25, 0.75, 0.5],
    }
    return pa.table({n: values for n, values in (columns | changes).items() if values is not None})


def in_order(log, ids):
    """The episodes with these ids, in this order."""
    return log.take(np.searchsorted(log.keys, hash_column(pa.array(ids))))


def read_ab(log, **options):
    return in_order(read(log, **options), ["a", "b"])


def random_table(episodes=60, seed=0):
    """Ragged episodes with every optional column."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 7, episodes)
    episode = np.repeat(np.arange(episodes), lengths)
    step = np.concatenate([np.arange(length) for length in lengths])
    rows, last = len(step), step == lengths[episode] - 1
    probs, target = rng.dirichlet(np.ones(3), (2, rows))
    return pa.table(
        {
            "episode": episode + 100,
            "step": step,
            "unit": [f"site {number // 3}" for number in episode],
            "time": 1.7e9 + 60.0 * episode + step,
            "obs_load": rng.normal(10_000, 5, rows),
            "obs_count": rng.integers(0, 9, rows),
            "obs_town": rng.choice(["Köln", "NA", 'a "b", c'], rows),
            "action": rng.integers(0, 3, rows),
            "reward": rng.normal(size=rows),
            **{f"prob_{action}": probs[:, action] for action in range(3)},
            **{f"target_prob_{action}": target[:, action] for action in range(3)},
            "terminated": last & (episode % 2 == 0),
            "truncated": last & (episode % 2 == 1),
        }
    )


def assert_same(log, other):
    assert log.space == other.space
    assert log.rounding == other.rounding
    for field in fields(log):
        mine, theirs = getattr(log, field.name), getattr(other, field.name)
        if isinstance(mine, np.ndarray) and mine.dtype.kind == "f":
            np.testing.assert_allclose(mine, theirs, rtol=1e-13, atol=1e-15, err_msg=field.name)
        elif isinstance(mine, np.ndarray) or (mine is None and field.name != "ids"):
            np.testing.assert_array_equal(mine, theirs, err_msg=field.name)
    assert observed(log.observations) == observed(other.observations)


def observed(observations):
    return {name: column.tolist() for name, column in observations.columns().items()}
