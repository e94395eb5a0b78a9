"""Search for a better policy, then test it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from distsafe import plugins
from distsafe.api.inputs import Reading, opened, refuse_overwriting
from distsafe.certify import estimated, improvement
from distsafe.certify.goal import Condition, Goal, check_delta
from distsafe.certify.problem import Problem
from distsafe.certify.results import check_folder, write_result
from distsafe.cluster.executors import open_executor
from distsafe.errors import InputError
from distsafe.logs.source import LogSource, open_log
from distsafe.parallel import Executor
from distsafe.search.search import Search


class Aim(Reading, total=False):
    """What to certify, beside how to read the log."""

    delta: float
    """The chance that a claim may be wrong. 0.1 unless given."""
    margin: float
    floor: float | None
    cvar: float | None
    conditions: Sequence[Condition]
    incumbent: Any
    """The policy to beat, where that is not the logger."""


def improve(
    log: Any,
    *,
    out: str | Path | None = None,
    search: str | Search = "gradient",
    settings: Mapping[str, Any] | None = None,
    estimate_propensities: bool = False,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    **aim: Unpack[Aim],
) -> dict[str, Any]:
    """Return the certificate, and write it to `out` with the policy if that is certified."""
    method = search_named(search, settings)
    if out is not None:
        check_folder(Path(out))
        refuse_overwriting(out, aim.get("incumbent"), "incumbent")
    estimate_seed = seed if estimate_propensities else None
    with open_problem(log, aim, workers, address, estimate_seed) as (source, problem, executor):
        result = improvement.improve(source, problem, method, seed, executor)
    reading = {name: aim.get(name) for name in ("columns", "obs", "actions")}
    result = replace(result, certificate={**result.certificate, "reading": reading})
    if estimate_propensities:
        refusal = {"certified": False, "claim": None, "reason": estimated.CAVEAT}
        result = improvement.Result({**result.certificate, **refusal, "episodes_needed": None})
    if out is not None:
        write_result(result, Path(out))
    return result.certificate


def search_named(search: str | Search, settings: Mapping[str, Any] | None) -> Search:
    if isinstance(search, Search):
        return search.parse({**search.model_dump(), **settings}) if settings else search
    return plugins.load(plugins.SEARCHES, search).parse(settings or {})


@contextmanager
def open_problem(
    log: Any,
    aim: Aim,
    workers: int | None = None,
    address: str | None = None,
    estimate_seed: int | None = None,
) -> Iterator[tuple[LogSource, Problem, Executor]]:
    """Everything is checked before Ray starts. With a seed, the propensities are estimated."""
    rest: Any = dict(aim)
    delta, incumbent = rest.pop("delta", 0.1), rest.pop("incumbent", None)
    check_delta(delta)
    conditions = tuple(rest.pop("conditions", ()))
    if not all(isinstance(condition, Condition) for condition in conditions):
        raise InputError("Give each condition as distsafe.Condition(column, low, high).")
    wanted = {name: rest.pop(name) for name in ("margin", "floor", "cvar") if name in rest}
    extras, guessing = [condition.column for condition in conditions], estimate_seed is not None
    with ExitStack() as stack:
        reading = opened(log, rest, incumbent, extras=extras, allow_missing_propensities=guessing)
        source, scale, known = stack.enter_context(reading)
        goal = Goal(scale, conditions=conditions, **wanted)
        if estimate_seed is not None:
            completed = estimated.with_estimated_propensities(source.read_all(), estimate_seed)
            source = stack.enter_context(open_log(completed))
        executor = stack.enter_context(open_executor(workers, address))
        yield source, Problem.of(source, goal, delta, known, executor), executor
