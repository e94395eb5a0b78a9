import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distsafe.logs import source as source_module
from distsafe.logs.formats import delimited, json_lines, parquet
from distsafe.logs.formats import table as table_module
from distsafe.logs.parts import InPlace, Spilled
from distsafe.logs.source import open_log
from distsafe.logs.writing import write_table
from tests.logs.helpers import assert_same, in_order, random_table, read, refusal, table

ROWS = random_table(episodes=150)
SHUFFLED = ROWS.take(np.random.default_rng(0).permutation(len(ROWS)))
WHOLE = read(ROWS)


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(source_module, "HELD_DECISIONS", 160)
    for module in (table_module, delimited, json_lines, parquet):
        monkeypatch.setattr(module, "BATCH_BYTES", 4000)


def save(rows, folder, suffix="parquet", files=1):
    for number, part in enumerate(np.array_split(np.arange(len(rows)), files)):
        path = folder / f"part-{number}.{suffix}"
        if suffix == "parquet":
            pq.write_table(rows.take(part), path, row_group_size=50)
        else:
            write_table(rows.take(part), path)
    return folder


def test_a_small_log_travels_inside_its_source(tmp_path):
    with open_log(save(ROWS, tmp_path)) as source:
        sent = pickle.dumps(source)
    (tmp_path / "part-0.parquet").unlink()
    received = pickle.loads(sent)
    (part,) = received.parts
    assert received.decisions == len(ROWS)
    assert_same(received.read(part), WHOLE)


def test_files_of_any_format_by_folder_glob_or_list(tmp_path):
    for number, suffix in enumerate(["parquet", "csv.gz", "jsonl.zst", "tsv.bz2"]):
        write_table(SHUFFLED[number::4], tmp_path / "day=1" / f"{number}.{suffix}")
    files = sorted((tmp_path / "day=1").iterdir())
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "quiet day.csv").write_text(",".join(ROWS.column_names) + "\n")
    (tmp_path / "README.md").write_text("Notes")
    for log in (tmp_path, f"{tmp_path}/day*/*", files, [*files, files[0]]):
        assert_same(read(log), WHOLE)


def test_columns_kept_in_folder_names_are_read(tmp_path):
    rows = random_table(episodes=9)
    pq.write_to_dataset(rows, tmp_path / "obs_noise=1", partition_cols=["unit", "episode"])
    assert_same(read(tmp_path), read(rows))


def test_without_steps_files_are_read_in_the_order_of_their_numbers(tmp_path):
    assert_same(read(save(ROWS.drop_columns("step"), tmp_path, files=12)), WHOLE)


@pytest.mark.parametrize(("days", "episodes"), [(3, 60), (12, 4)])
def test_daily_files_that_reuse_ids_are_not_merged(tmp_path, days, episodes):
    for day in range(days):
        rows = random_table(episodes, seed=day).drop_columns("step")
        write_table(rows, tmp_path / f"{day}.csv")
    assert "is in another file too" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("rows", "suffix", "files", "kind"),
    [
        (ROWS, "parquet", 1, InPlace),
        (ROWS, "parquet", 3, InPlace),
        (SHUFFLED, "parquet", 2, Spilled),
        (ROWS.sort_by("step").drop_columns("step"), "parquet", 1, Spilled),
        (SHUFFLED, "csv", 2, Spilled),
        (SHUFFLED, "jsonl", 2, Spilled),
    ],
)
def test_a_large_log_comes_in_parts_of_whole_units(
    small_memory, tmp_path, rows, suffix, files, kind
):
    with open_log(save(rows, tmp_path, suffix, files)) as opened:
        source = pickle.loads(pickle.dumps(opened))
        logs = [source.read(part) for part in source.parts]
        assert len(logs) > 3
        assert all(isinstance(part, kind) for part in source.parts)
        assert sum(len(set(log.units)) for log in logs) == len(set(WHOLE.units))
        assert source.decisions == len(ROWS)
        assert_same(source.read_all(), WHOLE)
    assert kind is InPlace or not source.parts[0].path.parent.exists()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_streamed_bandit_log_keeps_its_row_numbers(request, tmp_path, suffix):
    bandit = ROWS.drop_columns(["episode", "step", "unit", "terminated", "truncated"])
    whole = read(bandit)
    request.getfixturevalue("small_memory")
    assert_same(read(save(bandit, tmp_path, suffix, files=2)), whole)


def test_one_huge_row_group_is_not_read_again_for_each_part(small_memory, tmp_path):
    rows = random_table(episodes=300)
    pq.write_table(rows, tmp_path / "log.parquet")
    with open_log(tmp_path) as source:
        assert all(isinstance(part, Spilled) for part in source.parts)
        assert source.read_all().episodes == 300


def test_what_only_late_rows_show_holds_for_every_part(small_memory, tmp_path):
    rows = {"obs_kind": ["1"] * 999 + ["x"], "action": ["1"] * 999 + ["go"]}
    rows = pa.table(rows | {"reward": [0] * 1000, "prob": [0.5] * 999 + [0.33]})
    with open_log(save(rows, tmp_path, "csv")) as source:
        for log in map(source.read, source.parts):
            assert log.space.labels == ("1", "go")
            assert log.rounding == 0.005
            assert list(log.observations.categories) == ["obs_kind"]


def test_an_id_in_distant_parts_is_one_episode(small_memory, tmp_path):
    columns = {"episode": [*range(999), 0], "action": [0] * 1000, "reward": [1] * 1000}
    rows = pa.table(columns | {"prob": [0.5] * 1000})
    log = read(save(rows, tmp_path))
    assert log.episodes == 999
    assert in_order(log, [0]).decisions == 2
    repeated = refusal(save(rows.append_column("step", [[0] * 1000]), tmp_path))
    assert "row 1000 (episode 0). That step is repeated" in repeated
    assert "another unit" in refusal(save(rows.append_column("unit", [range(1000)]), tmp_path))


def test_a_refusal_names_the_file(tmp_path):
    write_table(table(), tmp_path / "1.csv")
    write_table(table(episode=["c"] * 3, step=[0, 1, 2], reward=[1, None, 1]), tmp_path / "2.csv")
    assert f"row 2 of {tmp_path / '2.csv'} (episode 'c')" in refusal(tmp_path)
    write_table(table(unit=[1, 1, 2]), tmp_path / "2.csv")
    assert "has the column 'unit'" in refusal(tmp_path)


def test_what_is_not_a_log_is_refused(tmp_path):
    assert "Found no log" in refusal(tmp_path / "absent.csv")
    assert "Found no log" in refusal(tmp_path)
    assert "Give a path" in refusal(42)
    assert "no rows" in refusal(table()[:0])
    for content, named in [(b"", "empty"), (b"PAR1 cut", "Cannot read"), (b"PK\3\4", "workbook")]:
        (tmp_path / "log").write_bytes(content)
        assert named in refusal(tmp_path / "log")


def test_reading_and_writing_load_no_heavy_library(tmp_path):
    for suffix in ("parquet", "csv", "jsonl"):
        save(ROWS, tmp_path, suffix)
    script = f"""
import pathlib, sys
from distsafe.logs.source import open_log
from distsafe.logs.writing import write_log
for path in list(pathlib.Path({str(tmp_path)!r}).glob("part*")):
    with open_log(path) as source:
        write_log(source.read_all(), path, (0, 1))
print(sorted({{"pandas", "torch", "ray", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
