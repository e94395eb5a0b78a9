"""Watch a deployed policy."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from distsafe.api.inputs import Reading, scale_of
from distsafe.certify.monitoring import watch
from distsafe.errors import InputError
from distsafe.logs import journal
from distsafe.logs.arrivals import Arrivals, read_arrivals
from distsafe.logs.options import LogOptions


def monitor(
    returns: Any,
    *,
    baseline: Any = None,
    level: float | None = None,
    return_range: Sequence[float] | None = None,
    delta: float = 0.1,
    discount: float = 1.0,
    columns: Mapping[str, str] | None = None,
    baseline_columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Raise the alarm if the mean of `returns` is below `level`, or that of the `baseline` log.

    `returns` is a log, a journal of `LoggingPolicy`, or a column or list of returns. However often
    this is called as it grows, the chance of ever seeing a false alarm is at most `delta`.
    """
    if (baseline is None) == (level is None):
        raise InputError("Give either the old policy's log with --baseline, or a --level.")
    deployed, warnings = _latest(returns, columns)
    scale = scale_of(deployed.declared, Reading(return_range=return_range, discount=discount))
    try:
        against = _read(baseline, baseline_columns) if level is None else float(level)
    except InputError as error:
        raise InputError(str(error).replace("--column", "--baseline-column")) from None
    found = watch(deployed, against, scale, delta)
    return found | {"warnings": found["warnings"] + warnings}


def _latest(source: Any, columns: Mapping[str, str] | None) -> tuple[Arrivals, list[str]]:
    """A served log stops at its oldest unfinished episode, and the journal beside it goes on."""
    named = _read(source, columns)
    beside = Path(f"{source}{journal.SUFFIX}" if isinstance(source, str | Path) else "")
    if not beside.is_file() or (kept := _read(beside, None)).log.episodes <= named.log.episodes:
        return named, []
    ahead = f"{beside} has {kept.log.episodes - named.log.episodes:,} more episodes than the log"
    if columns:
        return named, [f"{ahead}. End the unfinished ones and flush, or they go unwatched."]
    return kept, [f"{ahead}, so it was read instead."]


def _read(source: Any, columns: Mapping[str, str] | None) -> Arrivals:
    if isinstance(source, str | Path) and Path(source).suffix == journal.SUFFIX:
        with closing(journal.Journal.existing(Path(source))) as kept:
            source = kept.rewards()
    return read_arrivals(source, LogOptions(columns or {}))
