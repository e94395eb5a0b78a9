"""A sweep's results as one table, and its best settings."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from distsafe.cluster.sweep_store import Row, SweepStore

RUN_COLUMNS = pa.schema(
    {
        "run": pa.int64(),
        "point": pa.int64(),
        "algorithm": pa.string(),
        "env": pa.string(),
        "seed": pa.int64(),
        "status": pa.string(),
        "error": pa.string(),
        "steps": pa.int64(),
        "seconds": pa.float64(),
        "node": pa.string(),
    }
)
SETTING = "settings."


def scalars(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values under dotted names. Lists, such as a run's history, are left out."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from scalars(value, f"{prefix}{name}.")
        elif isinstance(value, float):
            yield f"{prefix}{name}", float(value) if math.isfinite(value) else None
        elif value is None or isinstance(value, int | str):
            yield f"{prefix}{name}", value


def build_table(store: SweepStore, metric: str | None) -> pa.Table:
    kinds: dict[str, set[type]] = defaultdict(set)
    for rows in store.rows():
        for row in rows:
            for name, value in row.items():
                kinds[name].add(type(value))
    names = sorted(set(kinds) - set(RUN_COLUMNS.names), key=lambda n: (SETTING not in n, n))
    schema = pa.schema(
        [*RUN_COLUMNS, *(pa.field(name, _arrow_type(kinds[name])) for name in names)],
        metadata={"format": "distsafe-sweep-table", "format_version": "1", "metric": metric or ""},
    )
    batches = [_batch(rows, schema) for rows in store.rows()]
    return pa.Table.from_batches(batches, schema).sort_by("run")


def best_points(table: pa.Table, metric: str, mode: str, seeds: int) -> list[Row]:
    """The best mean over all seeds, for each algorithm, environment and promise apart."""
    if metric not in table.column_names:
        return []
    done = table.filter((pc.field("status") == "done") & pc.field(metric).is_valid())
    scores = pa.table({"point": done["point"], "value": done[metric].cast(pa.float64())})
    scores = scores.append_column("row", pa.arange(0, len(done)))
    points = scores.group_by("point", use_threads=False).aggregate(
        [("value", "mean"), ("value", "count"), ("row", "min")]
    )
    order = [("value_mean", "descending" if mode == "max" else "ascending"), ("point", "ascending")]
    points = points.filter(pc.field("value_count") == seeds).sort_by(order)
    ranked = done.take(points["row_min"])
    apart = ("algorithm", "env", SETTING + "delta", "guaranteed")
    keys = [name for name in apart if name in table.column_names]
    groups = ranked.select(keys).append_column("rank", pa.arange(0, len(ranked)))
    winners = groups.group_by(keys).aggregate([("rank", "min")])
    ranks = winners.sort_by([(key, "ascending") for key in keys])["rank_min"]
    return [
        {**point_of(row), "value": value, "guaranteed": row.get("guaranteed")}
        for row, value in zip(
            ranked.take(ranks).to_pylist(),
            points["value_mean"].take(ranks).to_pylist(),
            strict=True,
        )
    ]


def point_of(row: Row) -> Row:
    settings = {
        name.removeprefix(SETTING): value
        for name, value in row.items()
        if name.startswith(SETTING) and value is not None
    }
    return {name: row[name] for name in ("point", "algorithm", "env")} | {"settings": settings}


def _arrow_type(kinds: set[type]) -> pa.DataType:
    found = kinds - {type(None)}
    if found == {bool}:
        return pa.bool_()
    if found == {int}:
        return pa.int64()
    return pa.float64() if found <= {int, float} else pa.string()


def _batch(rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for column in schema:
        values = [row.get(column.name) for row in rows]
        if column.type == pa.string():
            values = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
        columns.append(pa.array(values, column.type))
    return pa.RecordBatch.from_arrays(columns, schema=schema)
