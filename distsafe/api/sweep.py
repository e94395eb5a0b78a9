"""Many runs from one file, which the same call resumes."""

from pathlib import Path
from typing import Any


def sweep(
    file: str | Path,
    out: str | Path,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
) -> dict[str, Any]:
    """Run the sweep in `file` on Ray Tune, and return what it writes to `out`/result.json.

    `out` is a folder or an S3 URI, and also gets results.parquet, with one row for each run.
    `seed` is the first of the file's seeds, and decides the random draws. Without `workers`, the
    sweep takes every core of this machine or of the cluster at `address`.
    """
    from distsafe.cluster.executors import needs_ray
    from distsafe.cluster.jobs import checked_seed
    from distsafe.cluster.sweep_file import SweepFile
    from distsafe.cluster.sweeping import Place, sweep_environments

    needs_ray(workers, address)
    place = Place(str(out), None if workers is None else max(workers, 1), address)
    described, base = SweepFile.read(Path(file)), Path(file).parent
    if described.log:
        from distsafe.api.log_sweep import sweep_log

        return sweep_log(described, base, checked_seed(seed), place)
    return sweep_environments(described, base, checked_seed(seed), place)
