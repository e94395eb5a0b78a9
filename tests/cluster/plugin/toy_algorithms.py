"""A user's own algorithm, installed by putting this folder on the path."""

import os
import signal
import time
from pathlib import Path

from pydantic import Field

from distsafe import storage
from distsafe.errors import unknown_name
from distsafe.experiment import Algorithm
from distsafe.seeds import stream
from distsafe.settings import Settings


class ToySettings(Settings):
    x: float = Field(0, ge=-10, le=10)
    delta: float = Field(0.1, gt=0, lt=1)
    steps: int = Field(3, ge=0)
    pause: float = 0
    fault: str = ""
    """ "raise", "die", or "die-once" at the last step."""
    diary: str = ""
    """A folder in which each step leaves a line."""


def noise(key, item):
    seed, step = key
    return stream(seed, "toy", step, item).normal(scale=0.01)


class Toy:
    """Its value is about `height - (x - 1)**2 + delta`. A scenario file holds the height."""

    def __init__(self, env, settings, seed, executor):
        if env != "flat" and not Path(env).is_file():
            raise unknown_name("environment", env, ["flat"])
        self.height = 0 if env == "flat" else float(Path(env).read_text())
        self.settings, self.seed, self.executor = settings, seed, executor
        self.draws = []

    @property
    def done(self):
        return len(self.draws) == self.settings.steps

    def step(self):
        settings, step = self.settings, len(self.draws)
        if step == settings.steps - 1:
            self._misbehave()
        time.sleep(settings.pause)
        self.draws.append(sum(self.executor.map(noise, (self.seed, step), range(4))))
        if settings.diary:
            with Path(settings.diary, "steps").open("a") as diary:
                diary.write(f"{settings.x} {self.seed} {step} {type(self.executor).__name__}\n")
        return {"value": self._value()}

    def save(self, folder):
        storage.write_json(folder / "toy.json", "toy", 1, {"draws": self.draws})

    def load(self, folder):
        if (folder / "toy.json").exists():
            self.draws = storage.read_json(folder / "toy.json", "toy", 1)["draws"]

    def result(self):
        return {"kind": "improvement", "policy": {"mean": self._value()}, "draws": self.draws}

    def write_outputs(self, folder):
        (folder / "value.txt").write_text(repr(self._value()))

    def _value(self):
        return self.height - (self.settings.x - 1) ** 2 + self.settings.delta + sum(self.draws)

    def _misbehave(self):
        fault, mark = self.settings.fault, Path(self.settings.diary, "died")
        if fault == "raise":
            raise ZeroDivisionError("the toy broke")
        if fault == "die-once" and not mark.exists():
            mark.touch()
            fault = "die"
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)


TOY = Algorithm(ToySettings, Toy)
