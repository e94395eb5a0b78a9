"""An agent's arrays: made new, saved and read back."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from distsafe.errors import InputError, unknown_name
from distsafe.explore.confidence import Values, new_sets
from distsafe.explore.counts import Counts, no_counts, without_room
from distsafe.explore.planning import Plan, new_plan
from distsafe.explore.settings import AgentSettings
from distsafe.explore.shield import METHODS, NO_TARGET, PROGRESS, REASONS, Memory, Rules
from distsafe.explore.task import Known
from distsafe.storage import read_arrays, write_arrays

_KIND, _VERSION = "agent", 1
_FEW_PAIRS = 500
"""Up to this many allowed pairs, planning after every episode is cheap."""
_GROWTH_WITH_MANY_PAIRS = 0.02


def new_memory(known: Known, method: str, settings: AgentSettings) -> Memory:
    """An agent that has seen nothing and not yet planned."""
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    growth, meta_episodes = settings.rebuild_growth, settings.meta_episodes
    if growth is None:
        growth = 0.0 if known.allowed.sum() <= _FEW_PAIRS else _GROWTH_WITH_MANY_PAIRS
    if meta_episodes is None:
        meta_episodes = settings.bonus_scale is not None
    meta_episodes &= method == "safe-ucbvi"
    rules = Rules(METHODS.index(method), settings.eta, meta_episodes, settings.target_tries, growth)
    progress = np.zeros(1, PROGRESS)
    progress["target"] = NO_TARGET
    sets = new_sets(known, settings.delta, papers_bonus(known, settings))
    counts, reasons = no_counts(known.allowed.size), np.zeros(len(REASONS), np.int64)
    return Memory(rules, known, counts, sets, new_plan(known), progress, reasons)


def papers_bonus(known: Known, settings: AgentSettings) -> float | None:
    """`bonus_scale` x 4 H sqrt(S L), the bonus at one visit, in the task's reward units."""
    if settings.bonus_scale is None:
        return None
    states, actions = known.allowed.shape
    confidence = math.log(5 * states * actions * known.horizon * settings.episodes / settings.delta)
    # Steps after a terminal state pay 0, which must fit in the range that is scaled to [0, 1].
    paid = [known.min_reward, known.max_reward, *([0.0] if known.terminal.any() else [])]
    unit = max(paid) - min(paid)
    return settings.bonus_scale * 4 * known.horizon * math.sqrt(states * confidence) * unit


def write_memory(path: Path, memory: Memory, settings: AgentSettings, notes: Any) -> None:
    """Save an agent, with JSON `notes`, in one file."""
    fields = {
        "progress": memory.progress.view(np.uint8),
        "reasons": memory.reasons,
        **_flattened("known", memory.known),
        **_flattened("counts", without_room(memory.counts)),
        **_flattened("plan", memory.plan),
    }
    arrays = {name: field for name, field in fields.items() if isinstance(field, np.ndarray)}
    body = {
        "method": METHODS[memory.rules.method],
        "settings": settings.model_dump(),
        "scalars": {name: field for name, field in fields.items() if name not in arrays},
        "notes": notes,
    }
    write_arrays(path, _KIND, _VERSION, {**body, "sha256": _digest(body, arrays)}, arrays)


def read_memory(path: Path) -> tuple[Memory, AgentSettings, Any]:
    body, arrays = read_arrays(path, _KIND, _VERSION)
    # A damaged count would void the guarantee unnoticed, and compiled loops check no index.
    if body.pop("sha256", None) != _digest(body, arrays):
        raise InputError(f"The agent {path} is damaged. Restore it from a copy.")
    fields, settings = arrays | body["scalars"], AgentSettings.parse(body["settings"])
    memory = new_memory(_gathered("known", Known, fields), body["method"], settings)._replace(
        counts=_gathered("counts", Counts, fields),
        plan=_gathered("plan", Plan, fields),
        progress=fields["progress"].view(PROGRESS),
        reasons=fields["reasons"],
    )
    return memory, settings, body["notes"]


def _flattened(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Known | Counts | Plan | Values):
        return {name: value}
    parts = (_flattened(f"{name}.{field}", part) for field, part in value._asdict().items())
    return {key: leaf for part in parts for key, leaf in part.items()}


def _gathered(name: str, kind: Any, fields: Mapping[str, Any]) -> Any:
    if name in fields:
        return fields[name]
    parts = kind.__annotations__.items()
    return kind(*(_gathered(f"{name}.{field}", part, fields) for field, part in parts))


def _digest(body: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(body).encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
