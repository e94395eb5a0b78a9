import pytest

from distsafe.cluster.session import ray_session


@pytest.fixture(scope="module")
def local_ray():
    with ray_session(2):
        yield
