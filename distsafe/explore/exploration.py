"""One run of an exploring agent, in resumable steps."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from distsafe.explore.agent import SafeAgent
from distsafe.explore.audit import follow_baseline
from distsafe.explore.counts import TRANSITIONS
from distsafe.explore.shield import METHODS, REASONS
from distsafe.explore.world import CHARGED, DEFICIT, REGRET, RETURN, World
from distsafe.seeds import stream

CHECKPOINT = "checkpoint.safetensors"
AGENT_FILE = "agent.safetensors"
_BATCHES, _LEAST_BATCH, _LARGEST_BATCH = 20, 1_000, 200_000
_CURVE_POINTS = 200
_ROUNDING = 1e-9


class Exploration:
    """Plays `agent.settings.episodes` episodes in a world called `name`."""

    step_metrics = (
        *("episodes", "mean_return", "regret", "violations", "worst_deficit", "undercharged"),
        *("optimal_value", "first_baseline_value", "baseline_value"),
    )
    result_metrics = (
        *step_metrics,
        *("guaranteed", "eta", "delta", "bonus_scale", "offline_transitions"),
        *(f"decisions.{reason}" for reason in REASONS),
    )

    def __init__(self, name: str, world: World, agent: SafeAgent, seed: int) -> None:
        self.name, self.world, self.agent, self.seed = name, world, agent, seed
        self._offline_transitions = int(agent.memory.counts.totals[TRANSITIONS])
        self._totals = dict.fromkeys(("return", "regret", "violations", "undercharged"), 0.0)
        self._worst_deficit = 0.0
        self._curves: dict[str, list[float]] = {
            name: [] for name in ("episodes", "return", "regret", "violations")
        }
        self._first_baseline_value = self._baseline_value()

    @property
    def done(self) -> bool:
        return self.agent.episodes >= self.agent.settings.episodes

    def step(self) -> dict[str, float]:
        first, planned = self.agent.episodes, self.agent.settings.episodes
        count = min(max(_LEAST_BATCH, planned // _BATCHES), _LARGEST_BATCH, planned - first)
        rows = self.world.play(self.agent, count, stream(self.seed, "online episodes", first))
        slack = _ROUNDING * max(map(abs, self.agent.task.reward_range))
        by_episode = {
            "return": rows[:, RETURN],
            "regret": rows[:, REGRET],
            "violations": rows[:, DEFICIT] > self.agent.settings.eta + slack,
            "undercharged": rows[:, DEFICIT] > rows[:, CHARGED] + slack,
        }
        numbers = np.arange(first, first + count) + 1
        plotted = (numbers % math.ceil(planned / _CURVE_POINTS) == 0) | (numbers == planned)
        self._curves["episodes"] += numbers[plotted].tolist()
        for name, values in by_episode.items():
            running = self._totals[name] + np.cumsum(values)
            self._totals[name] = float(running[-1])
            if name in self._curves:
                self._curves[name] += running[plotted].tolist()
        self._worst_deficit = max(self._worst_deficit, float(rows[:, DEFICIT].max()))
        return self._measured() | self._exact()

    def save(self, folder: Path) -> None:
        self.agent.save(folder / CHECKPOINT, [self._totals, self._worst_deficit, self._curves])

    def load(self, folder: Path) -> None:
        if (folder / CHECKPOINT).exists():
            self.agent, notes = SafeAgent.load_with_notes(folder / CHECKPOINT)
            self._totals, self._worst_deficit, self._curves = notes
            if self.world.truth is not None:
                self.world.truth.baseline_version[0] = -1

    def result(self) -> dict[str, Any]:
        agent, exact = self.agent, self._exact()
        drawn = self._curves if exact else ("episodes", "return")
        return {
            "kind": "exploration",
            "algorithm": METHODS[agent.memory.rules.method],
            "env": self.name,
            "guaranteed": agent.guaranteed,
            "regret": None,
            "violations": None,
            **exact,
            **self._measured(),
            **agent.settings.model_dump(include={"eta", "delta", "bonus_scale"}),
            "offline_transitions": self._offline_transitions,
            "decisions": agent.reasons,
            "curves": {name: self._curves[name] for name in drawn},
        }

    def write_outputs(self, folder: Path) -> None:
        self.agent.save(folder / AGENT_FILE)

    def _measured(self) -> dict[str, float]:
        episodes = self.agent.episodes
        return {"episodes": episodes, "mean_return": self._totals["return"] / episodes}

    def _exact(self) -> dict[str, Any]:
        """The figures that need the true model."""
        if (truth := self.world.truth) is None:
            return {}
        figures = {
            "regret": self._totals["regret"],
            "violations": int(self._totals["violations"]),
            "worst_deficit": self._worst_deficit,
            "optimal_value": float(truth.initial @ truth.optimal[0]),
            "first_baseline_value": self._first_baseline_value,
            "baseline_value": self._baseline_value(),
        }
        if METHODS[self.agent.memory.rules.method] == "safe-ucbvi":
            figures["undercharged"] = int(self._totals["undercharged"])
        return figures

    def _baseline_value(self) -> float | None:
        if (truth := self.world.truth) is None:
            return None
        follow_baseline(truth, self.agent.memory)
        return float(truth.initial @ truth.baseline[0])
