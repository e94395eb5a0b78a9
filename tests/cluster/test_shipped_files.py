from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import validate_config

from distsafe.cluster.jobs import Job
from distsafe.cluster.space import Space
from distsafe.cluster.sweep_file import SweepFile

ROOT = Path(__file__).parents[2]
LAUNCHER = yaml.safe_load((ROOT / "cluster.yaml").read_text())


@pytest.mark.parametrize("path", sorted(ROOT.glob("sweeps/*.yaml")), ids=lambda path: path.stem)
def test_every_sweep_is_valid_and_states_its_size(path):
    sweep = SweepFile.read(path)
    Space(sweep, 0, Job.checked_settings).check_all()
    assert f" {sweep.runs} " in path.read_text()


def test_the_launcher_file_meets_rays_schema():
    # The launcher adds this key from its defaults before it validates.
    validate_config({"cluster_synced_files": [], **LAUNCHER})
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config({"cluster_synced_files": [], "max_wrokers": 1, **LAUNCHER})


def test_the_cluster_scales_needs_a_token_and_opens_no_port():
    worker = LAUNCHER["available_node_types"]["worker"]
    assert worker["min_workers"] < worker["max_workers"] <= LAUNCHER["max_workers"]
    assert LAUNCHER["auth_mode"] == "token"
    assert LAUNCHER["provider"]["use_internal_ips"]
    # For a node type without groups, Ray makes one that admits SSH from anywhere.
    for node in LAUNCHER["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]
    assert "0.0.0.0" not in yaml.safe_dump(LAUNCHER)
