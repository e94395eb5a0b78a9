"""One experiment, described in plain values so that any node can build it."""

import glob
import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from typing import Any

from distsafe import plugins
from distsafe.errors import InputError
from distsafe.experiment import Algorithm, Experiment
from distsafe.limits import INPUT_BYTES, require_within
from distsafe.parallel import Executor, one_thread
from distsafe.policies.network import POLICY_FILE

SEEDS = 2**62
PATH_SETTINGS = ("policy", "log")


@dataclass(frozen=True)
class Job:
    algorithm: str
    env: str
    seed: int
    settings: dict[str, Any]

    def checked_settings(self) -> dict[str, Any]:
        """Every setting, defaults included, as JSON values."""
        return self._algorithm().settings.parse(self.settings).model_dump(mode="json")

    def build(self, executor: Executor) -> Experiment:
        algorithm = self._algorithm()
        return algorithm.build(
            self.env, algorithm.settings.parse(self.settings), self.seed, executor
        )

    def inputs(self) -> list[str]:
        """The files and folders that the job reads."""
        paths = [str(self.settings[name]) for name in PATH_SETTINGS if self.settings.get(name)]
        return existing_inputs(Path(), [self.env], paths)

    def reading(self, places: dict[str, str]) -> "Job":
        """The same job with its inputs at other places."""
        moved = {
            name: places[str(self.settings[name])]
            for name in PATH_SETTINGS
            if str(self.settings.get(name)) in places
        }
        return replace(self, env=places.get(self.env, self.env), settings=self.settings | moved)

    def _algorithm(self) -> Algorithm:
        return plugins.load(plugins.ALGORITHMS, self.algorithm)


def checked_seed(seed: int) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed < SEEDS:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {SEEDS - 1}.")
    return int(seed)


def resume(job: Job, executor: Executor, checkpoint: Path | None) -> Experiment:
    job.checked_settings()  # Imports the algorithm's libraries, so that one_thread sees them.
    with one_thread():
        experiment = job.build(executor)
        if checkpoint:
            experiment.load(checkpoint)
    return experiment


def advance(experiment: Experiment, checkpoint: Path | None) -> dict[str, float]:
    with one_thread():
        metrics = experiment.step()
        if checkpoint:
            experiment.save(checkpoint)
    return metrics


def conclude(experiment: Experiment, out: Path | None) -> dict[str, Any]:
    with one_thread():
        if out:
            experiment.write_outputs(out)
        return experiment.result()


def existing_inputs(base: Path, envs: list[str], paths: list[str]) -> list[str]:
    """A folder that happens to bear an environment's name is no input."""
    for path in paths:
        if glob.escape(path) != path and not (base / path).exists():
            raise InputError(f"{path} is a pattern, so a change could go unseen. Give a folder.")
    scenarios = [env for env in envs if (base / env).is_file()]
    return scenarios + [path for path in paths if (base / path).exists()]


def pack_input(name: str | Path) -> bytes:
    """A file or folder under its own name. Of a policy's folder, only the policy counts."""
    path = Path(name).resolve()
    files = [file for file in (path, path / POLICY_FILE) if file.is_file()] or [*path.rglob("*")]
    try:
        size = sum(file.stat().st_size for file in files)
        require_within(size, INPUT_BYTES, f"bytes in {name}", "Give a smaller input.")
        return pack(files, path.parent)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error}. Check its permissions.") from None


def fingerprints(packed_inputs: dict[str, bytes]) -> dict[str, str]:
    return {name: sha256(packed).hexdigest() for name, packed in packed_inputs.items()}


def pack(files: Iterable[Path], root: Path) -> bytes:
    """An archive whose bytes depend on the names and contents of the files alone."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in sorted(filter(Path.is_file, files)):
            archive.writestr(zipfile.ZipInfo(file.relative_to(root).as_posix()), file.read_bytes())
    return buffer.getvalue()


def unpack(packed: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        archive.extractall(folder)
