"""Stop runs that lag behind their rivals, by asynchronous successive halving."""

from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from distsafe.cluster.schedule import Schedule, require_metric
from distsafe.cluster.sweep_file import EarlyStopping


class Races(FIFOScheduler):
    """One race for each algorithm, environment and delta: none of these competes with another."""

    def __init__(self, rule: EarlyStopping, schedule: Schedule) -> None:
        super().__init__()
        self._rule, self._schedule = rule, schedule
        self._races: dict[tuple[str, str, Any], ASHAScheduler] = {}

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        step = result["report"].content.step
        if step is None:
            return self.CONTINUE
        require_metric(self._rule.metric, step.values)
        if (value := step.values[self._rule.metric]) is None:
            return self.CONTINUE
        job = self._schedule.job(step.run)
        key = (job.algorithm, job.env, job.settings.get("delta"))
        if key not in self._races:
            self._races[key] = ASHAScheduler(
                time_attr="steps",
                metric="value",
                mode=self._rule.mode,
                max_t=10**9,
                grace_period=self._rule.after_steps,
                reduction_factor=self._rule.keep_one_in,
            )
        race = self._races[key]
        race.on_trial_add(tune_controller, trial)
        return race.on_trial_result(tune_controller, trial, {"steps": step.steps, "value": value})
