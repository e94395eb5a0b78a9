import numpy as np
import pytest

from distsafe.logs.log import ActionSpace
from distsafe.policies.architecture import Architecture
from distsafe.policies.encoding import Encoding
from distsafe.policies.heads import Categorical, Gaussian
from distsafe.policies.network import POLICY_FILE, NetworkPolicy


@pytest.fixture
def saved_policy(tmp_path):
    """Saves a policy with random weights, and returns its folder."""

    def save(encoding: Encoding, hidden=(5,), continuous=False, skip=True, name="policy"):
        space = ActionSpace(dimensions=2) if continuous else ActionSpace(("stay", "go", "é"))
        head = Gaussian((10.0, -1.0), (2.0, 0.5)) if continuous else Categorical()
        architecture = Architecture(encoding.width, hidden, 4 if continuous else 3, skip)
        parameters = np.random.default_rng(0).normal(0, 0.5, architecture.size).astype(np.float32)
        policy = NetworkPolicy(space, encoding, architecture, head, parameters)
        policy.save(tmp_path / name / POLICY_FILE)
        return tmp_path / name

    return save
