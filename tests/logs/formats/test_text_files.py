import csv
import json
import re
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from distsafe.logs.options import LogOptions
from distsafe.logs.source import read_observations
from tests.logs.helpers import assert_same, in_order, observed, read, refusal, table

CLEAN = """episode,step,obs_x,action,reward,prob
a,0,1.5,0,1,0.25
a,1,2.5,1,2,0.75
b,0,3.5,1,4,0.5
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = table().to_pylist()
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "capitals": CLEAN.replace("episode", "Episode").replace("reward", "REWARD"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Trial, second week,,,,\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("b,", "\n,,,,,\n  \nb,") + ",,,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "pandas index": table().to_pandas().to_csv(),
    "JSON Lines": LINES,
    "JSON Lines from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "JSON numbers in quotes": re.sub(r": ([\d.]+)", r': "\1"', LINES),
    "JSON array": json.dumps(RECORDS, indent=2),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "log.txt").write_bytes(text.encode(encoding))
        return tmp_path / "log.txt"

    return save


@pytest.mark.parametrize("name", VARIANTS)
def test_variations_give_the_same_log(saved, name):
    assert_same(read(saved(VARIANTS[name]), obs=["*"]), read(table()))


@pytest.mark.parametrize(
    "text", [CLEAN.replace(",4,", ',"1,234.5",'), EUROPEAN.replace(";4;", ";1.234,5;")]
)
def test_grouped_digits_are_read_where_the_value_settles_it(saved, text):
    assert read(saved(text)).rewards.max() == 1234.5


def test_lists_as_pandas_saves_them(saved):
    rows = table(obs=[[1.0, 2.5], [3, 4], [5, 6]], probs=[[0.25, 0.75]] * 2 + [[0.5, 0.5]])
    for frame in (rows.to_pandas(), pd.DataFrame(rows.to_pylist())):
        assert_same(read(saved(frame.to_csv())), read(rows))


def test_ids_and_known_categories_keep_their_leading_zeros(saved):
    text = "episode,obs_zip,action,reward,prob\n7,01,0,1,.5\n07,01,0,1,.5\n"
    log = read(saved(text), text_columns=["obs_zip"])
    assert log.episodes == 2
    assert observed(log.observations) == {"obs_zip": ["01", "01"]}


def test_a_row_whose_only_observation_is_empty_keeps_its_place(saved):
    observations, _ = read_observations(saved("id,obs_kind\n1,x\n2,\n3,y\n"), LogOptions())
    assert observed(observations) == {"obs_kind": ["x", "", "y"]}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (EUROPEAN.replace(";4;", ";1.234;"), "'1.234', where the mark may be"),
        (CLEAN.replace(",4,", ',"1,234",'), "'1,234', where the mark may be"),
        (CLEAN.replace("2.5", '"2,5"'), "'obs_x' has '2,5' in row 2"),
        (CLEAN.replace("2.5", "N/A"), "'obs_x' has 'N/A' in row 2"),
        ("obs,action,reward,prob\n7,0,1,1\n#DIV/0!,0,1,1\n", "'#DIV/0!' in row 2"),
        (CLEAN.replace("0.75", "75%"), "'prob' has '75%' in row 2"),
        (CLEAN + "Total,,,,7,\n", "no value in row 4"),
        (CLEAN + "c,0,1\n", "c,0,1"),
        (CLEAN.replace("step", "reward"), "the same name"),
        (CLEAN.splitlines()[0] + "\n", "no rows"),
        (CLEAN.split("\n", 1)[1], "no 'action' column"),
        (LINES[:-9], "Cannot read line 3"),
        ("# Trial\n" + LINES, "Cannot read line 1"),
        (LINES.replace("2.5", "NaN"), "JSON has no NaN"),
        (LINES.replace('"reward": 2.0, ', ""), "'reward' has no value in row 2"),
        ("[]", "no records"),
    ],
)
def test_what_could_be_misread_is_refused(saved, text, named):
    assert named in refusal(saved(text))


def test_other_encodings_are_named(saved):
    assert "Save it as UTF-8" in refusal(saved(CLEAN, "utf-16"))


@pytest.mark.parametrize("name", ["men-random", "men-thompson"])
def test_open_bandit(shared_data, name):
    path = shared_data / "open-bandit" / f"{name}.csv"
    roles = {"action": "item_id", "reward": "click", "prob": "propensity_score"}
    log = read(path, columns=roles | {"time": "timestamp"}, obs=["user*", "position"])
    log = in_order(log, range(1, 10_001))
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert log.space.labels == tuple(range(34))
    assert log.actions.tolist() == [int(row["item_id"]) for row in rows]
    times = [datetime.fromisoformat(row["timestamp"]).timestamp() for row in rows]
    np.testing.assert_allclose(log.start_times, times, rtol=0, atol=1e-6)
    seen = observed(log.observations)
    assert len(seen) == 39
    assert seen["user_feature_2"] == [row["user_feature_2"] for row in rows]
    assert seen["position"] == [int(row["position"]) for row in rows]
    weights = 1 / 34 / np.exp(log.logp)
    found = np.mean(weights * log.rewards), weights.sum() ** 2 / np.sum(weights**2)
    expected = (0.0046, 10_000) if name == "men-random" else (0.00301, 656)
    assert found == pytest.approx(expected, rel=1e-3)
