"""What the runs of a sweep share, and how a node builds one of them."""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from distsafe.cluster import jobs
from distsafe.errors import InputError
from distsafe.experiment import Experiment
from distsafe.parallel import Executor


class Work(Protocol):
    """It enters the object store once."""

    def build(self, job: jobs.Job, executor: Executor) -> Experiment: ...


class EnvironmentWork:
    """Carries the files that the runs read, since nodes need not share the driver's folders."""

    def __init__(self, base: Path, envs: list[str], paths: list[str]) -> None:
        names = jobs.existing_inputs(base, envs, paths)
        absent = [path for path in paths if path not in names]
        if misplaced := set(jobs.existing_inputs(Path(), envs, absent)) - set(names):
            raise InputError(
                f"{base / min(misplaced)} does not exist. Paths in a sweep file start from the "
                "file's own folder."
            )
        self.inputs = {name: jobs.pack_input(base / name) for name in names}
        self._file_names = {name: (base / name).resolve().name for name in names}

    def build(self, job: jobs.Job, executor: Executor) -> Experiment:
        return job.reading(self._places).build(executor)

    @cached_property
    def _places(self) -> dict[str, str]:
        places = {}
        self._scratch = [tempfile.TemporaryDirectory(prefix="distsafe-") for _ in self.inputs]
        for scratch, (name, packed) in zip(self._scratch, self.inputs.items(), strict=True):
            jobs.unpack(packed, Path(scratch.name))
            places[name] = str(Path(scratch.name, self._file_names[name]))
        return places

    def __getstate__(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "_file_names": self._file_names}
