import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
import yaml

from tests.cluster.three_nodes.nodes import ADDRESS, HEAD, WORKERS, wait_until

JOIN = ("--address", ADDRESS)


def finish(process, status=0):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return json.loads(output) if output else errors


def results(out):
    table = pq.read_table(out / "results.parquet")
    where_and_when = {"seconds", "node", "settings.pause", "settings.diary"}
    return table.select([name for name in table.column_names if name not in where_and_when])


def recorded(out):
    parts = (out / "runs").glob("[0-9]*.json")
    return [row for part in parts for row in json.loads(part.read_text())["rows"]]


def write_sweep(folder, name, **settings):
    (folder / "hill.txt").write_text("5")
    described = {
        "algorithm": "toy",
        "env": "hill.txt",
        "grid": {"delta": [0.1, 0.2]},
        "space": {"x": {"low": -1, "high": 1}},
        "samples": 12,
        "seeds": 2,
        "settings": settings,
        "checkpoint_seconds": 0,
    }
    (folder / name).write_text(yaml.safe_dump(described))
    return name


def ray_workers(parent):
    found = []
    for child in psutil.Process(parent).children(recursive=True):
        try:
            title = " ".join(child.cmdline())
        except psutil.Error:
            continue
        if title.startswith("ray::") and "IDLE" not in title and "Agent" not in title:
            found.append(child)
    return found


def test_a_sweep_is_the_same_through_the_death_of_an_actor_a_node_and_the_driver(
    cluster, folder, start, tmp_path
):
    finish(start("sweep", write_sweep(folder, "quick.yaml"), "--out", "local"))
    command = ("sweep", write_sweep(folder, "slow.yaml", pause=0.5, diary=str(tmp_path)))
    command += ("--out", "cluster", *JOIN)
    out = folder / "cluster"

    def runs_on(node):
        assert driver.poll() is None, driver.communicate()
        return sum(row["node"] == node for row in recorded(out))

    driver = start(*command)
    wait_until(lambda: all(map(runs_on, (HEAD, *WORKERS))))
    before = runs_on(WORKERS[0])
    (actor,) = ray_workers(cluster.workers[WORKERS[0]].pid)
    actor.kill()
    wait_until(lambda: runs_on(WORKERS[0]) > before + 1)
    cluster.kill_worker(WORKERS[1])
    before = runs_on(HEAD)
    wait_until(lambda: runs_on(HEAD) > before + 1)
    driver.kill()
    driver.communicate()
    finished = recorded(out)
    assert len(finished) < 48
    time.sleep(2)
    taken = Counter((tmp_path / "steps").read_text().splitlines())

    summary = finish(start(*command))
    assert (summary["trials"], summary["failed"]) == (48, 0)
    assert results(out) == results(folder / "local")
    assert sorted(row["run"] for row in recorded(out)) == list(range(48))
    more = Counter((tmp_path / "steps").read_text().splitlines()) - taken
    last_steps = sum(count for line, count in more.items() if line.split()[2] == "2")
    assert last_steps == 48 - len(finished)


def test_a_sweep_outlives_a_node_without_being_restarted(cluster, folder, start):
    finish(start("sweep", write_sweep(folder, "quick.yaml"), "--out", "local"))
    driver = start("sweep", write_sweep(folder, "slow.yaml", pause=0.2), "--out", "cluster", *JOIN)
    wait_until(lambda: any(row["node"] == WORKERS[0] for row in recorded(folder / "cluster")))
    cluster.kill_worker(WORKERS[0])
    assert finish(driver)["failed"] == 0
    assert results(folder / "cluster") == results(folder / "local")


def test_a_pool_uses_every_node_and_outlives_one(cluster, folder, tmp_path):
    code = f"""
import json, pathlib, time, ray
from distsafe.cluster.executors import open_executor

def work(marks, item):
    node = ray.util.get_node_ip_address()
    pathlib.Path(marks, node).write_text(str(pathlib.Path({str(folder)!r}).exists()))
    while not pathlib.Path(marks, "go").exists():
        time.sleep(0.05)
    return item * item

with open_executor(None, "auto") as pool:
    print(json.dumps(pool.map(work, {str(tmp_path)!r}, range(20))))
"""
    options = {"env": cluster.variables, "cwd": folder, "stdout": subprocess.PIPE, "text": True}
    driver = subprocess.Popen([sys.executable, "-c", code], **options)
    marks = [tmp_path / node for node in (HEAD, *WORKERS)]
    wait_until(lambda: all(mark.exists() and mark.read_text() for mark in marks))
    assert [mark.read_text() for mark in marks] == ["True", "False", "False"]
    cluster.kill_worker(WORKERS[0])
    (tmp_path / "go").touch()
    assert finish(driver) == [item * item for item in range(20)]


def nodes_at_work(cluster):
    """The nodes on which a pool's actor is in the middle of an item."""
    pid_of = {address: node.pid for address, node in cluster.workers.items()}
    networks = {Path(f"/proc/{pid}/ns/net").readlink(): address for address, pid in pid_of.items()}
    found = set()
    for worker in ray_workers(1):
        try:
            if worker.cmdline()[0].startswith("ray::Worker.apply"):
                found.add(networks.get(Path(f"/proc/{worker.pid}/ns/net").readlink(), HEAD))
        except (psutil.Error, OSError, IndexError):
            continue
    return found


def watch_all_nodes_work(cluster, driver):
    seen = set()
    while len(seen) < 3:
        assert driver.poll() is None, (seen, driver.communicate())
        seen |= nodes_at_work(cluster)
        time.sleep(0.02)


def test_improve_gives_the_same_certificate_and_policy(cluster, folder, start):
    finish(start("collect", "transit-benchmark", "--episodes", 3000, "--out", "log.parquet"))
    command = ("improve", "log.parquet", "--search", "hicola")
    local = start(*command, "--out", "local", "--workers", 2)
    alone = json.loads(local.communicate(timeout=600)[0])
    driver = start(*command, "--out", "cluster", *JOIN)
    watch_all_nodes_work(cluster, driver)
    assert finish(driver, local.returncode) == alone
    for file in (folder / "local").glob("*.safetensors"):
        assert (folder / "cluster" / file.name).read_bytes() == file.read_bytes()


def test_a_run_spends_the_same_episodes_and_delta_through_deaths(cluster, folder, start):
    command = ("run", "gradient", "--env", "transit-small", "--episodes", 40_000)
    command += ("--set", "score_runs=200")
    alone = finish(start(*command, "--out", "alone"))
    checkpoint = folder / "cluster" / "checkpoint" / "loop.safetensors"
    driver = start(*command, "--out", "cluster", *JOIN)
    wait_until(checkpoint.exists)
    driver.kill()
    driver.communicate()
    first = checkpoint.read_bytes()
    driver = start(*command, "--out", "cluster", *JOIN)
    wait_until(lambda: checkpoint.read_bytes() != first)
    cluster.kill_worker(WORKERS[1])
    assert driver.poll() is None
    assert finish(driver) | {"seconds": 0} == alone | {"seconds": 0}
    assert alone["deployments"] > 1


@pytest.mark.parametrize("token", [None, "0" * 64])
def test_a_client_without_the_token_is_refused(folder, start, token):
    command = ("sweep", write_sweep(folder, "quick.yaml"), "--out", "out", *JOIN)
    assert "needs its token" in finish(start(*command, RAY_AUTH_TOKEN=token), 2)
    unguarded = start(*command, RAY_AUTH_TOKEN=token, RAY_AUTH_MODE="disabled")
    assert "needs its token" in finish(unguarded, 2)
    assert recorded(folder / "out") == []


@pytest.mark.parametrize("address", [f"{HEAD}:1", "192.0.2.99:6379"])
def test_an_unreachable_address_fails_within_seconds(folder, start, address):
    began = time.monotonic()
    driver = start("sweep", write_sweep(folder, "quick.yaml"), "--out", "out", "--address", address)
    assert "Cannot reach a Ray cluster" in finish(driver, 2)
    assert time.monotonic() - began < 15


def test_a_machine_outside_the_cluster_is_told_where_to_run(cluster, folder):
    command = ["unshare", "--pid", "--mount-proc", "--kill-child", "distsafe", "sweep"]
    command += [write_sweep(folder, "quick.yaml"), "--out", "out", *JOIN]
    options = {"env": cluster.variables, "cwd": folder, "stderr": subprocess.PIPE, "text": True}
    assert "Run the command on its head" in finish(subprocess.Popen(command, **options), 2)


@pytest.mark.parametrize("place", [(), JOIN])
def test_ctrl_c_leaves_no_process_behind(folder, start, tmp_path, place):
    slow = write_sweep(folder, "slow.yaml", pause=1, steps=1000, diary=str(tmp_path))
    driver = start("sweep", slow, "--out", "out", *place)
    wait_until((tmp_path / "steps").exists)
    own = psutil.Process(driver.pid).children(recursive=True)
    assert ray_workers(1)
    os.killpg(driver.pid, signal.SIGINT)
    assert "Traceback" not in finish(driver, 130)
    wait_until(lambda: not ray_workers(1) and not any(p.is_running() for p in own), 15)
