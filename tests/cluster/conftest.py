import os
from pathlib import Path

import pytest
import yaml

from distsafe.cluster.session import ray_session

PLUGIN = Path(__file__).with_name("plugin")


@pytest.fixture(scope="module", autouse=True)
def toy_plugin():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PLUGIN)
        patch.setenv("PYTHONPATH", str(PLUGIN), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def local_ray(toy_plugin):
    with ray_session(2):
        yield


@pytest.fixture
def sweep_file(tmp_path):
    def write(**keys):
        path = tmp_path / "sweep.yaml"
        path.write_text(yaml.safe_dump({"algorithm": "toy", "env": "flat", **keys}))
        return path

    return write
