"""Any algorithm as a Tune trainable."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayActorError, RayTaskError

from distsafe.cluster import jobs
from distsafe.cluster.pool import ATTEMPTS, ActorPool, users_error
from distsafe.cluster.tuning import run_quietly
from distsafe.experiment import Experiment
from distsafe.parallel import InProcess


class ExperimentTrainable(tune.Trainable):
    """Its config holds `algorithm`, `env`, `seed` and `settings`.

    Each result holds the step's `metrics`, and the last one also the experiment's `result`.
    Optional keys: `workers`, for a pool of actors outside the trial's resources; `out`, a folder
    that gets a checkpoint after every step and the outputs; `cwd`, where relative paths start.
    """

    def setup(self, config: dict[str, Any]) -> None:
        os.chdir(config.get("cwd", "."))
        workers = config.get("workers")
        self._pool = ActorPool(workers, scheduling_strategy="DEFAULT") if workers else None
        self._out = Path(config["out"]) if "out" in config else None
        self._checkpoint = self._out / "checkpoint" if self._out else None

    @cached_property
    def experiment(self) -> Experiment:
        """Built at first use, as Ray reports an error in `setup` as the death of the actor."""
        config = self.config
        job = jobs.Job(
            config["algorithm"], config["env"], config.get("seed", 0), config.get("settings", {})
        )
        return jobs.resume(job, self._pool or InProcess(), self._checkpoint)

    def step(self) -> dict[str, Any]:
        metrics = {} if self.experiment.done else jobs.advance(self.experiment, self._checkpoint)
        if not self.experiment.done:
            return {"metrics": metrics}
        result = jobs.conclude(self.experiment, self._out)
        return {"metrics": metrics, "result": result, "done": True}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self.experiment.save(Path(checkpoint_dir))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.experiment.load(Path(checkpoint))

    def cleanup(self) -> None:
        if self._pool:
            self._pool.close()


class _Listener(tune.Callback):
    def __init__(self, on_step: Callable[[dict[str, float]], None]) -> None:
        self._on_step = on_step
        self.result: dict[str, Any] | None = None
        self.deaths_since_step = 0

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self.result, self.deaths_since_step = result.get("result"), 0
        self._on_step(result["metrics"])


def run_trainable(
    job: jobs.Job, out: Path, workers: int, on_step: Callable[[dict[str, float]], None]
) -> dict[str, Any]:
    """Run one Tune trial to its end, starting it again from its checkpoint if it dies."""
    config = {**asdict(job), "workers": workers, "out": str(out.resolve()), "cwd": str(Path.cwd())}
    # On this node, which has the files. It takes no core, since it waits while the pool works.
    here = tune.PlacementGroupFactory([{f"node:{ray.util.get_node_ip_address()}": 0.001}])
    listener = _Listener(on_step)
    while listener.result is None:
        try:
            run_quietly(
                ExperimentTrainable,
                config=config,
                resources_per_trial=here,
                callbacks=[listener],
                fail_fast="raise",
            )
        except RayTaskError as error:
            raise users_error(error) from None
        except RayActorError:
            listener.deaths_since_step += 1
            if listener.deaths_since_step == ATTEMPTS:
                raise
    return listener.result
