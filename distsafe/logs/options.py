"""How to read a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from distsafe.logs.log import ActionSpace


@dataclass(frozen=True)
class LogOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's column for a role, as in --column action=item_id. "" leaves it unfilled."""
    obs: Sequence[str] = ()
    """Names or glob patterns of the observation columns."""
    actions: int | None = None
    """How many actions there are, where the log does not show them all."""
    space: ActionSpace | None = None
    """A policy's actions. They keep their positions, and the log's other actions follow."""
    extras: Sequence[str] = ()
    """Numeric columns wanted in `Log.extras`."""
    text_columns: Sequence[str] = ()
    """Observation columns that are categories even if they look like numbers."""
    propensities: Any = None
    """An array or file with the logger's probabilities for a d3rlpy or Minari data set."""
    allow_missing_propensities: bool = False
    """Fill `Log.logp` with NaN where the log has no probability column."""
    exact_whole_numbers: bool = True
    """Refuse observations that single precision changes. Our own policies round them anyway."""
    need_observations: bool = True
    need_key_order: bool = True
    """Without it, a log that has no episode ids may keep the order of its file."""

    @property
    def named_columns(self) -> set[str]:
        return {*self.columns.values(), *self.extras, *self.obs} - {""}
