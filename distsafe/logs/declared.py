"""What a file states about its returns, beside its rows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import to_arrow

VERSION = 1
_KEY, _PREFIX = b"distsafe", "distsafe_"


@dataclass(frozen=True)
class Declared:
    return_low: float | None = None
    return_high: float | None = None
    min_reward: float | None = None

    @property
    def return_range(self) -> tuple[float, float] | None:
        low, high = self.return_low, self.return_high
        return None if low is None or high is None else (low, high)

    def in_metadata(self, table: pa.Table) -> pa.Table:
        return table.replace_schema_metadata({_KEY: json.dumps(self._stated())})

    def in_columns(self, table: pa.Table) -> pa.Table:
        """Constant columns, for formats that have no place for metadata."""
        for name, value in self._stated().items():
            table = table.append_column(_PREFIX + name, to_arrow(np.full(len(table), value)))
        return table

    @staticmethod
    def is_stamped(head: pa.Table) -> bool:
        """Whether distsafe wrote the file."""
        return (
            _KEY in (head.schema.metadata or {}) or f"{_PREFIX}format_version" in head.schema.names
        )

    def _stated(self) -> dict[str, float]:
        stated = {name: float(value) for name, value in asdict(self).items() if value is not None}
        return {"format_version": VERSION, **stated}

    @classmethod
    def of(cls, head: pa.Table, file: str) -> "Declared":
        try:
            stated = dict(json.loads((head.schema.metadata or {}).get(_KEY, "{}")))
            for position, name in enumerate(map(str.lower, head.column_names)):
                if name.startswith(_PREFIX) and len(head):
                    stated[name.removeprefix(_PREFIX)] = head.column(position)[0].as_py()
            version = float(stated.get("format_version", VERSION))
            if version <= VERSION:
                known = stated.keys() & asdict(cls()).keys()
                return cls(**{name: float(stated[name]) for name in known})
        except (TypeError, ValueError) as error:
            raise InputError(f"The return range stored in {file} is damaged: {error}.") from None
        raise InputError(
            f"{file} has log format {version:g}, and this distsafe reads up to {VERSION}. "
            "Upgrade distsafe."
        )

    @classmethod
    def covering(cls, files: Sequence["Declared"]) -> "Declared":
        """What holds for all these files together."""
        widest = {"return_low": min, "return_high": max, "min_reward": min}
        values = {name: [getattr(file, name) for file in files] for name in widest}
        return cls(**{n: widest[n](v) for n, v in values.items() if None not in v})
