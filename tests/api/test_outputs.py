import pytest

import distsafe
from distsafe.errors import InputError

OWN = "action,reward,prob\n0,1,0.5\n"


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_collect_replaces_its_own_log(name, tmp_path):
    for episodes in (2, 3):
        distsafe.collect("CartPole-v1", episodes=episodes, out=tmp_path / name)
    assert distsafe.check(tmp_path / name)["episodes"] == 3


def test_no_output_replaces_a_users_file(tmp_path):
    (own := tmp_path / "own.csv").write_text(OWN)
    with pytest.raises(InputError, match="would be lost"):
        distsafe.collect("inventory", episodes=2, out=own)
    with pytest.raises(InputError, match="would be lost"):
        distsafe.predict(tmp_path, tmp_path / "rows.csv", out=own)
    assert own.read_text() == OWN
