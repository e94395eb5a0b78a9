import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cluster.three_nodes.nodes import WORKERS, Cluster

collect_ignore_glob = [] if os.environ.get("DISTSAFE_THREE_NODES") else ["test_*.py"]


@pytest.fixture(scope="module")
def started(toy_plugin):
    # Short, since Ray puts sockets in it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as private:
        yield Cluster(Path(private))


@pytest.fixture
def cluster(started):
    for address in set(WORKERS) - set(started.workers):
        started.start_worker(address)
    return started


@pytest.fixture
def folder(cluster):
    """The driver's working folder, which no worker can see."""
    return Path(tempfile.mkdtemp(dir=cluster.private))


@pytest.fixture
def start(cluster, folder):
    """Start a distsafe command on the head."""
    processes = []

    def start(*arguments, **variables):
        given = {**cluster.variables, "DISTSAFE_STATE": str(folder / "state"), **variables}
        process = subprocess.Popen(
            [Path(sys.executable).with_name("distsafe"), *map(str, arguments), "--json"],
            env={name: value for name, value in given.items() if value is not None},
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
