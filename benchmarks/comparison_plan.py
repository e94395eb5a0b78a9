"""The runs that the comparison is made of."""

import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import distsafe
from distsafe import storage

BENCHMARK, TIGHT, SMALL = "transit-benchmark", "transit-tight", "transit-small"
SMALL_BUDGET, BUDGET = 400, 100_000
SEEDS = tuple(range(5))

_UNTUNED = {"gamma": 0.99, "tau": 0.005}
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "gradient": ("gradient", {}),
    "hicola": ("hicola", {}),
    "hicola-printed": ("hicola-printed", {"candidates": 400}),
    "daedalus": ("daedalus", {}),
    "daedalus2": ("daedalus2", {}),
    "iql-paper": ("iql", {**_UNTUNED, "learning_rate": 1e-4, "weight_temp": 3.0}),
    "iql-tuned": ("iql", {"steps": 1000}),
    "cql-paper": ("cql", {**_UNTUNED, "learning_rate": 2e-4, "alpha": 1.0}),
    "cql-tuned": ("cql", {}),
    "td3bc-paper": ("td3bc", {**_UNTUNED, "learning_rate": 2e-4, "alpha": 2.5}),
    "td3bc-tuned": ("td3bc", {"steps": 1000}),
    "ppo": ("ppo", {}),
}
"""Each one's algorithm and settings. The algorithms' defaults are already tuned."""


@dataclass(frozen=True)
class Row:
    scenario: str
    budget: int
    method: str

    def run(self, root: Path, seed: int) -> dict[str, Any]:
        """Starts the run, resumes it or reads its result."""
        algorithm, settings = METHODS[self.method]
        out = self._folder(root, seed)
        timing, start = out / "cpu.json", time.process_time()
        distsafe.run(algorithm, self.scenario, out, seed, episodes=self.budget, **settings)
        if not timing.exists():
            storage.write_json(timing, "timing", 1, {"seconds": time.process_time() - start})
        return _read(out)

    def finished(self, root: Path) -> list[dict[str, Any]]:
        return [_read(f.parent) for f in sorted(self._folder(root, 0).parent.glob("*/cpu.json"))]

    def _folder(self, root: Path, seed: int) -> Path:
        return root / self.scenario / str(self.budget) / self.method / f"seed-{seed}"


def _read(out: Path) -> dict[str, Any]:
    """With processor seconds, which other runs on the machine disturb less than the clock's."""
    result = storage.read_json(out / "result.json", "run", 1)
    return result | storage.read_json(out / "cpu.json", "timing", 1)


ROWS = (
    *(Row(*row) for row in product((BENCHMARK, TIGHT), (SMALL_BUDGET, BUDGET), METHODS)),
    Row(BENCHMARK, 300_000, "hicola"),
    Row(TIGHT, 150_000, "gradient"),
    Row(SMALL, 30_000, "hicola"),
)
