from dataclasses import replace

import numpy as np
import pyarrow.csv
import pytest

from distsafe.errors import InputError
from distsafe.logs.source import open_log
from distsafe.logs.writing import write_log, write_table
from tests.logs.helpers import assert_same, random_table, read, refusal, table

LOGS = {
    "everything": random_table(),
    "text": table(action=["go", "stay", "go"], mask_go=[1, 0, 1], mask_stay=[1, 1, 1]),
    "joint": table(action=[[1, 0], [0, 2], [1, 0]]),
    "continuous": table(action=[[0.5], [1.0], [2.0]], prob=None, logp=[-2.0, 900.0, -900.0]),
    "target": table(target_prob=[0.0, 1.0, 0.5]),
}


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl.gz"])
@pytest.mark.parametrize("name", LOGS)
def test_a_log_comes_back_with_its_keys_and_range(tmp_path, name, suffix):
    log = replace(read(LOGS[name]), ids=None)
    write_log(log, tmp_path / f"log.{suffix}", (-1.5, 30), 0)
    with open_log(tmp_path / f"log.{suffix}") as source:
        assert (source.return_range, source.min_reward) == ((-1.5, 30), 0)
        assert_same(source.read_all(), log)


def test_ids_and_extras_are_kept_in_an_ordinary_csv(tmp_path):
    write_log(read(table(late=[3, 4, 5]), extras=["late"]), tmp_path / "log.csv")
    written = pyarrow.csv.read_csv(tmp_path / "log.csv").sort_by("late")
    assert written.equals(table(reward=[1, 2, 4], late=[3, 4, 5], distsafe_format_version=[1] * 3))


def test_several_files_declare_the_range_that_covers_all(tmp_path):
    log = read(random_table())
    write_log(log.take(np.arange(30)), tmp_path / "a.parquet", (0, 5), 0)
    write_log(log.take(np.arange(30, 60)), tmp_path / "b.csv", (-1, 4))
    with open_log(tmp_path) as source:
        assert (source.return_range, source.min_reward) == ((-1, 5), None)


def test_a_newer_format_is_refused(tmp_path):
    write_table(table(distsafe_format_version=[2] * 3), tmp_path / "log.csv")
    assert "Upgrade distsafe" in refusal(tmp_path / "log.csv")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("earlier")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(table(obs=[[1]] * 3), path)
    with pytest.raises(InputError, match=r"End it in \.parquet"):
        write_table(table(), tmp_path / "log.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
