import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq

COMMAND = Path(sys.executable).with_name("distsafe")


def distsafe(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_run_takes_named_and_further_settings(tmp_path):
    command = ("run", "safe-ucbvi", "--env", "inventory", "--out", tmp_path, "--episodes", 30)
    command += ("--eta", 0.5, "--set", "offline_episodes=10")
    result = json.loads(distsafe(*command, "--json").stdout)
    assert (result["episodes"], result["eta"], result["offline_transitions"]) == (30, 0.5, 200)
    assert f"Regret: {result['regret']:,.5g}." in distsafe(*command).stdout
    for mistake, message in (
        (("--set", "eta=1"), "option of its own"),
        (("--seed", 1), "seed was"),
    ):
        refused = distsafe(*command, *mistake)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert message in refused.stderr


def test_ctrl_c_leaves_no_process_and_the_command_resumes(sweep_file, tmp_path):
    file = sweep_file(seeds=6, settings={"pause": 0.2}, metric="policy.mean")
    command = ["sweep", file, "--out", tmp_path / "out"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([COMMAND, *command], **options) as driver:
        while not any((tmp_path / "out").glob("runs/[0-9]*")):
            assert driver.poll() is None
            time.sleep(0.01)
        children = psutil.Process(driver.pid).children(recursive=True)
        os.killpg(driver.pid, signal.SIGINT)
        errors = driver.communicate(timeout=60)[1]
    assert (driver.returncode, "Traceback" in errors) == (130, False)
    assert len(children) > 3
    left = psutil.wait_procs(children, timeout=5)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    assert 0 < len(pq.read_table(tmp_path / "out" / "results.parquet")) < 6

    summary = json.loads(distsafe(*command, "--json").stdout)
    assert (summary["trials"], summary["failed"]) == (6, 0)
    assert "6 runs: 0 failed" in distsafe(*command).stdout
