"""Users' arguments as the objects that the lower layers take."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import Any, TypedDict

import pyarrow as pa

from distsafe.certify.provenance import KnownPolicy
from distsafe.errors import InputError, unknown_name
from distsafe.logs.declared import Declared
from distsafe.logs.formats.files import open_tables
from distsafe.logs.options import LogOptions
from distsafe.logs.returns import ReturnScale
from distsafe.logs.source import LogSource, open_log
from distsafe.policies.foreign import UNKNOWN_SPACE, ForeignPolicy
from distsafe.policies.network import NetworkPolicy, load_policy
from distsafe.policies.policy import Policy, UniformPolicy

UNIFORM = "uniform"


class Reading(TypedDict, total=False):
    """How to read a log: the keywords that every function on logs shares."""

    return_range: Sequence[float] | None
    """The lowest and highest return that any episode could have."""
    min_reward: float | None
    discount: float
    columns: Mapping[str, str]
    """Your column for a role, such as {"action": "item_id"}."""
    obs: Sequence[str]
    """Names or glob patterns of the observation columns."""
    actions: int | None
    propensities: Any
    """An array or file that supplies them for a d3rlpy or Minari data set."""


def known_policy(policy: Any) -> KnownPolicy:
    """From a result folder, a policy file, a `Policy`, or whatever `ForeignPolicy` takes."""
    if isinstance(policy, str | Path):
        return KnownPolicy.of(*load_policy(policy))
    return KnownPolicy(policy if isinstance(policy, Policy) else ForeignPolicy(policy))


def options_for(policy: Policy | None, options: LogOptions) -> LogOptions:
    """Read the policy's own observation columns, and keep its actions in their places."""
    if isinstance(policy, ForeignPolicy):
        space = None if policy.space == UNKNOWN_SPACE else policy.space
        return replace(options, obs=options.obs or list(map(escape, policy.columns)), space=space)
    if not isinstance(policy, NetworkPolicy):
        return options if policy is None else replace(options, space=policy.space)
    encoding = policy.encoding
    return replace(
        options,
        obs=[*options.obs, *map(escape, encoding.columns)],
        space=policy.space,
        text_columns=list(encoding.categories),
        exact_whole_numbers=bool(options.obs),
    )


@contextmanager
def opened(
    log: Any, reading: Reading, policy: Any = None, **options: Any
) -> Iterator[tuple[LogSource, ReturnScale, KnownPolicy | None]]:
    """The log, its scale, and the policy that it is read for. `options` go to `LogOptions`."""
    with opened_unscaled(log, reading, policy, **options) as (source, known):
        yield source, scale_of(source, reading), known


@contextmanager
def opened_unscaled(
    log: Any, reading: Reading, policy: Any = None, **options: Any
) -> Iterator[tuple[LogSource, KnownPolicy | None]]:
    for name in reading:
        if name not in Reading.__annotations__:
            raise unknown_name("option", name, Reading.__annotations__)
    obs = reading.get("obs") or ()
    how = LogOptions(
        columns=reading.get("columns") or {},
        obs=[obs] if isinstance(obs, str) else obs,
        actions=reading.get("actions"),
        propensities=reading.get("propensities"),
        **options,
    )
    is_uniform = isinstance(policy, str) and policy == UNIFORM
    known = None if policy is None or is_uniform else known_policy(policy)
    with ExitStack() as stack:
        asked = options_for(known.policy if known else None, how)
        source = stack.enter_context(open_log(log, asked))
        if is_uniform and not source.space.is_discrete:
            raise InputError("The uniform policy needs discrete actions. Give another policy.")
        known = KnownPolicy(UniformPolicy(source.space)) if is_uniform else known
        if known and isinstance(known.policy, ForeignPolicy):
            in_order = how.obs if all(escape(name) == name for name in how.obs) else ()
            known = KnownPolicy(known.policy.fitted_to(source.read(source.parts[0]), in_order))
            labels = known.policy.space.labels
            if source.space.labels[: len(labels)] != labels:
                source = stack.enter_context(open_log(log, options_for(known.policy, how)))
        yield source, known


def scale_of(source: LogSource | Declared, reading: Reading) -> ReturnScale:
    declared, min_reward = reading.get("return_range"), reading.get("min_reward")
    discount = reading.get("discount", 1.0)
    if declared is None and source.return_range and discount != 1:
        raise InputError("The log's own return range is undiscounted. Give --return-range LO HI.")
    declared = source.return_range if declared is None else declared
    if declared is None or not isinstance(declared, Sized) or len(declared) != 2:
        raise InputError(
            "The return range is missing. Give --return-range LO HI, the lowest and highest return "
            "that any episode could have. Taking it from the log would void the guarantee."
        )
    min_reward = source.min_reward if min_reward is None else float(min_reward)
    return ReturnScale(float(declared[0]), float(declared[1]), float(discount), min_reward)


def refuse_replacing(out: str | Path | None, is_ours: Callable[[pa.Table], bool]) -> None:
    """An output may replace an earlier one of its kind, known by its columns, and nothing else."""
    if out is None or not Path(out).is_file() or not Path(out).stat().st_size:
        return
    with suppress(InputError):
        if is_ours(open_tables(out, LogOptions())[0].head):
            return
    raise InputError(f"{out} holds other data, which would be lost. Choose another file.")


def refuse_overwriting(out: str | Path | None, given: Any, what: str) -> None:
    if out and isinstance(given, str | Path) and Path(given).resolve() == Path(out).resolve():
        raise InputError(f"The output {out} would replace the {what}. Choose another place.")
