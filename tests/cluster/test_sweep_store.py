import pyarrow as pa
import pytest
from pyarrow import fs

from distsafe.cluster.shelf import MirroredShelf, Shelf, open_shelf
from distsafe.cluster.sweep_store import Checkpoint, SweepStore
from distsafe.cluster.sweep_table import best_points, build_table, scalars
from distsafe.errors import InputError


def row(run, status="done", **values):
    return {"run": run, "point": run // 2, "algorithm": "a", "env": "e", "status": status, **values}


def test_a_mirror_brings_everything_to_another_machine(tmp_path):
    def store_on(machine):
        shelf = MirroredShelf(tmp_path / machine, fs.LocalFileSystem(), str(tmp_path / "bucket"))
        return SweepStore(shelf)

    for folder in ("runs", "checkpoints"):
        (tmp_path / "bucket" / folder).mkdir(parents=True)
    first = store_on("first")
    first.add_checkpoint(0, Checkpoint(1, 0.5, b"zero"))
    first.add_checkpoint(1, Checkpoint(2, 1.5, b"one"))
    first.add_rows([row(0)])
    second = store_on("second")
    assert list(second.rows()) == [[row(0)]]
    assert (second.checkpoint(0), second.checkpoint(1)) == (None, Checkpoint(2, 1.5, b"one"))


def test_refuses_other_kinds_of_storage():
    with pytest.raises(InputError, match="s3://BUCKET"), open_shelf("ftp://127.0.0.1/results"):
        pass


def test_the_table_holds_each_runs_latest_row_whatever_its_types(tmp_path):
    store = SweepStore(Shelf(tmp_path))
    store.add_rows([row(1, "failed", error="lost"), row(0, value=1, mixed=[1, 2])])
    store.add_rows([row(1, value=2.5, mixed="=text", flag=True)])
    table = build_table(store, None).select(["run", "error", "value", "mixed", "flag"])
    assert table.to_pydict() == {
        "run": [0, 1],
        "error": [None, None],
        "value": [1.0, 2.5],
        "mixed": ["[1, 2]", "=text"],
        "flag": [None, True],
    }


def test_a_point_that_lacks_a_seed_cannot_be_best():
    rows = [row(0, y=9.0), row(1, "failed"), row(2, y=1.0), row(3, y=2.0)]
    rows += [row(4, y=9.0), row(5, "stopped", y=9.0)]
    (best,) = best_points(pa.Table.from_pylist(rows), "y", "max", seeds=2)
    assert (best["point"], best["value"]) == (1, 1.5)


def test_results_are_flattened_to_json_scalars():
    result = {"a": {"b": 1, "c": float("nan")}, "history": [1, 2], "ok": True}
    assert dict(scalars(result)) == {"a.b": 1, "a.c": None, "ok": True}
