import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import ray
from threadpoolctl import threadpool_info

from distsafe.cluster.executors import open_executor
from distsafe.errors import InputError
from distsafe.parallel import InProcess
from distsafe.seeds import stream


@pytest.mark.parametrize("workers", [-1, 1.5, True, "2", 10**6])
def test_refuses_bad_worker_counts(workers):
    with pytest.raises(InputError, match="workers"), open_executor(workers):
        pass


def test_one_worker_does_not_import_ray():
    code = (
        "import sys; from distsafe.cluster.executors import open_executor\n"
        "for n in (None, 0, 1):\n"
        "    with open_executor(n) as executor: print(type(executor).__name__)\n"
        "print('ray' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == ["InProcess"] * 3 + ["False"]


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:1", "127.0.0.1:port"])
def test_refuses_what_is_no_address(address):
    with pytest.raises(InputError, match="HOST:PORT"), open_executor(None, address):
        pass


def test_unreachable_address_fails_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        start = time.monotonic()
        with pytest.raises(InputError, match="Cannot reach"), open_executor(None, address):
            pass
    assert time.monotonic() - start < 5


def test_a_port_that_is_not_rays_fails_within_seconds():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        start = time.monotonic()
        with pytest.raises(InputError, match="no Ray head"), open_executor(None, address):
            pass
    assert time.monotonic() - start < 10


@pytest.fixture(scope="module")
def pool(local_ray):
    with open_executor(64) as executor:
        yield executor


def test_gives_what_one_process_gives(pool):
    def work(matrix, item):
        threads = {library["num_threads"] for library in threadpool_info()}
        return float((matrix @ stream(0, "test", item).normal(size=300)).sum()), threads

    matrix = np.random.default_rng(0).normal(size=(300, 300))
    assert pool.map(work, matrix, range(20)) == InProcess().map(work, matrix, range(20))
    assert pool.map(work, matrix, []) == []


def test_a_slow_item_holds_up_no_other(pool, tmp_path):
    def work(folder, item):
        while item == 0 and len(list(folder.iterdir())) < 9:
            time.sleep(0.01)
        (folder / str(item)).touch()
        return os.getpid()

    slow, *others = pool.map(work, tmp_path, range(10))
    assert len(set(others)) == 1
    assert slow not in others


def test_each_actor_reads_the_shared_object_once(pool):
    def work(seen, item):
        seen.append(item)
        return len(seen)

    assert pool.map(work, [], range(30)).count(1) <= 2


def test_bad_input_keeps_its_message_and_the_pool_goes_on(pool):
    def work(_, item):
        if item == 1:
            raise InputError("Row 1 is bad. Mend it.")
        time.sleep(0.2)

    with pytest.raises(InputError) as caught:
        pool.map(work, None, range(4))
    assert str(caught.value) == "Row 1 is bad. Mend it."
    assert pool.map(lambda base, item: base + item, 10, range(5)) == [10, 11, 12, 13, 14]


def test_an_actor_that_dies_loses_nothing(pool, tmp_path, capfd):
    def work(mark, item):
        if item == 3 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return -item

    assert pool.map(work, tmp_path / "died", range(6)) == [0, -1, -2, -3, -4, -5]
    assert (tmp_path / "died").exists()
    assert capfd.readouterr().out == ""


def test_an_item_that_always_kills_is_given_up(pool):
    with pytest.raises(RuntimeError, match=r"died .* item 0"):
        pool.map(lambda _, item: os.kill(os.getpid(), 9), None, [0])


def test_a_running_ray_is_used_and_left_running(local_ray):
    with open_executor(2):
        pass
    assert ray.is_initialized()
    with pytest.raises(InputError, match="already uses"), open_executor(2, "127.0.0.1:1"):
        pass
