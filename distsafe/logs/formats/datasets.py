"""d3rlpy and Minari data sets, which hold everything but the propensities."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import text_array, to_arrow

Episode = dict[str, np.ndarray]


def is_dataset(log: Any) -> bool:
    return hasattr(log, "iterate_episodes") or hasattr(log, "dataset_info")


def dataset_table(dataset: Any) -> pa.Table:
    if hasattr(dataset, "iterate_episodes"):
        return _table(map(_minari_episode, dataset.iterate_episodes()))
    discrete = dataset.dataset_info.action_space.name == "DISCRETE"
    return _table(
        _d3rlpy_episode(number, episode.serialize(), discrete)
        for number, episode in enumerate(dataset.episodes)
    )


def d3rlpy_file_table(path: Path) -> pa.Table:
    """A file from `ReplayBuffer.dump`, read without importing d3rlpy and so torch."""
    import h5py

    def stored(key: str) -> Any:
        if key in file:
            return file[key][()]
        parts: list[np.ndarray] = []
        while f"{key}_{len(parts)}" in file:
            parts.append(file[f"{key}_{len(parts)}"][()])
        return parts

    with h5py.File(path, "r") as file:
        if "num_episodes" not in file:
            raise InputError(
                f"{path} was not written by d3rlpy's ReplayBuffer.dump. For a Minari data set, "
                "give its folder."
            )
        keys = ("observations", "actions", "rewards", "terminated")
        episodes = [{k: stored(f"{k}_{n}") for k in keys} for n in range(file["num_episodes"][()])]
    # d3rlpy's own rule for telling the two kinds of action apart.
    discrete = all((episode["actions"] % 1 == 0).all() for episode in episodes)
    return _table(_d3rlpy_episode(n, episode, discrete) for n, episode in enumerate(episodes))


def minari_folder(path: Path) -> Path | None:
    """The folder with a Minari data set's files, if `path` is that or its parent."""
    for folder in (path, path / "data"):
        metadata = folder / "metadata.json"
        if metadata.is_file() and b'"minari_version"' in metadata.read_bytes():
            return folder
    return None


def load_minari(folder: Path) -> Any:
    try:
        import minari
    except ImportError:
        raise InputError(f"To read {folder}, run: pip install 'distsafe[minari]'") from None
    try:
        metadata = json.loads((folder / "metadata.json").read_bytes())
        # Without the spaces Minari would run whatever code the file names as its environment.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("its metadata lacks the observation and action spaces")
        return minari.MinariDataset(folder)
    except (ValueError, KeyError, AssertionError) as error:
        raise InputError(f"Cannot read the Minari data set {folder}: {error}.") from None


def propensity_table(propensities: Any) -> pa.Table:
    """From a probability or a distribution for each step, whole or an episode at a time."""
    try:
        if isinstance(propensities, Path):
            propensities = np.load(propensities, allow_pickle=False)
        elif isinstance(propensities, list | tuple) and isinstance(propensities[0], np.ndarray):
            propensities = np.concatenate(propensities)
        values = np.asarray(propensities, np.float64)
        values = values.reshape(len(values), -1)
    except (OSError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"The propensities must be an array of numbers: {error}.") from None
    if values.shape[1] == 1:
        return pa.Table.from_arrays([to_arrow(values[:, 0])], ["prob"])
    return pa.Table.from_arrays([to_arrow(values)], ["probs"])


def _d3rlpy_episode(number: int, episode: Mapping[str, Any], discrete: bool) -> Episode:
    actions = np.asarray(episode["actions"], np.int64 if discrete else np.float64)
    steps = len(actions)
    last = np.arange(steps) == steps - 1
    if np.size(episode["rewards"]) != steps:
        raise InputError(f"Episode {number} must have one reward for each step.")
    return {
        "episode": np.full(steps, number),
        **dict(_leaves("obs", episode["observations"], steps)),
        "action": actions.reshape(steps, -1),
        "reward": np.ravel(episode["rewards"]),
        "terminated": last & bool(episode["terminated"]),
        "truncated": last & (not episode["terminated"]),
    }


def _minari_episode(episode: Any) -> Episode:
    steps = len(episode.rewards)
    actions = _leaves("action", episode.actions, steps)
    return {
        "episode": np.full(steps, int(episode.id)),
        **dict(_leaves("obs", episode.observations, steps)),
        "action": np.column_stack([values.reshape(steps, -1) for _, values in actions]),
        "reward": np.asarray(episode.rewards),
        "terminated": np.asarray(episode.terminations),
        "truncated": np.asarray(episode.truncations),
    }


def _leaves(name: str, values: Any, steps: int) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of a Dict or Tuple space, without the observation after the last step."""
    if isinstance(values, Mapping):
        for key, inner in values.items():
            yield from _leaves(f"{name}_{key}", inner, steps)
    elif isinstance(values, Sequence) and not isinstance(values[0], str):
        yield from _leaves(name, dict(enumerate(values)), steps)
    else:
        yield name, np.asarray(values)[:steps]


def _table(episodes: Iterable[Episode]) -> pa.Table:
    if not (held := list(episodes)):
        raise InputError("The data set has no episodes.")
    columns = [np.concatenate([episode[name] for episode in held]) for name in held[0]]
    arrays = [text_array(c.tolist()) if c.dtype.kind == "U" else to_arrow(c) for c in columns]
    return pa.Table.from_arrays(arrays, list(held[0]))
