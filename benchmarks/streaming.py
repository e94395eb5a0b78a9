"""`evaluate` on Parquet logs of 5 and 50 million decisions, each run in a process of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from distsafe import seeds

SMALL, LARGE = 5_000_000, 50_000_000
MEMORY_LIMIT = 2e9
ROW_GROUP = 1_000_000
STEPS = 5
LOGGER, TARGET, PAYOFF = np.array([0.5, 0.5]), np.array([0.4, 0.6]), np.array([0.3, 0.5])

EVALUATE = """
import json, resource, sys, time
import distsafe

evaluate, start = distsafe.evaluate, time.perf_counter()
result = evaluate(sys.argv[1], return_range=(0, int(sys.argv[2])), workers=int(sys.argv[3]))
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(json.dumps({"seconds": seconds, "peak_bytes": peak, "result": result}))
"""


def write(path: Path, decisions: int, steps: int, interleaved: bool) -> None:
    """Interleaved, all first steps come before all second steps, and so on."""
    episodes = decisions // steps

    def row_group(start: int) -> pa.Table:
        rng, rows = seeds.stream(0, "streaming", start), start + np.arange(ROW_GROUP)
        episode, step = np.divmod(rows, episodes)[::-1] if interleaved else np.divmod(rows, steps)
        actions = rng.choice(2, ROW_GROUP, p=LOGGER)
        rewards = (rng.random(ROW_GROUP) < PAYOFF[actions]).astype(float)
        probabilities = {"prob": LOGGER[actions], "target_prob": TARGET[actions]}
        ids = {"episode": episode, "step": step}
        return pa.table(ids | {"action": actions, "reward": rewards} | probabilities)

    with pq.ParquetWriter(path, row_group(0).schema) as writer:
        for start in range(0, decisions, ROW_GROUP):
            writer.write_table(row_group(start))


def evaluate(path: Path, steps: int, workers: int) -> dict:
    command = [sys.executable, "-c", EVALUATE, str(path), str(steps), str(workers)]
    run = json.loads(subprocess.check_output(command).splitlines()[-1])
    if not np.isclose(run["result"]["estimate"], steps * TARGET @ PAYOFF, rtol=0.01):
        raise RuntimeError(f"The estimate is wrong: {run['result']}")
    return run


def measure() -> list[dict]:
    figures = []
    shapes = {"bandit": (1, False), "episodic": (STEPS, False), "interleaved": (STEPS, True)}
    for shape, (steps, interleaved) in shapes.items():
        with tempfile.TemporaryDirectory() as folder:
            path, runs = Path(folder) / "log.parquet", []
            for decisions in (SMALL, LARGE):
                write(path, decisions, steps, interleaved)
                runs.append(evaluate(path, steps, workers=1))
            small, large = runs
            figures += [
                {
                    "name": f"streaming_{shape}_2gb_over_peak_memory",
                    "value": MEMORY_LIMIT / large["peak_bytes"],
                    "target": 1.0,
                    "peak_bytes": [run["peak_bytes"] for run in runs],
                },
                {
                    "name": f"streaming_{shape}_speed_at_50m_over_speed_at_5m",
                    "value": (LARGE / large["seconds"]) / (SMALL / small["seconds"]),
                    "target": 0.8,
                    "seconds": [run["seconds"] for run in runs],
                },
            ]
            if shape == "episodic":
                spread = evaluate(path, steps, workers=2)
                if spread["result"] != large["result"]:
                    raise RuntimeError("Two workers gave another result than one.")
                figures.append(
                    {
                        "name": "streaming_two_workers_speedup_with_start_up",
                        "value": large["seconds"] / spread["seconds"],
                        "target": None,
                        "seconds": spread["seconds"],
                    }
                )
    return figures
