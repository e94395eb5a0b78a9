"""Runs the tutorials' blocks as written, and holds commands to the output shown under them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.S | re.M)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
END = "--- status"


def follow(tutorial, folder):
    steps = []
    for language, title, body in BLOCK.findall((DOCS / tutorial).read_text()):
        if language == "console":
            steps += COMMAND.findall(body)
        else:
            name = title or f"step_{len(steps)}.py"
            (folder / name).write_text(body)
            steps += [] if title else [(f"python {name}", "")]
    script = "".join(f'{command}\nS=$?; echo "{END} $S"; (exit $S)\n' for command, _ in steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    results = re.findall(rf"(.*?){END} (\d+)\n", done.stdout, re.S)
    assert len(results) == len(steps) > 5
    for number, ((command, shown), (printed, status)) in enumerate(
        zip(steps, results, strict=True)
    ):
        status_is_shown = [c for c, _ in steps[number + 1 : number + 2]] == ["echo $?"]
        assert status == "0" or status_is_shown, f"{command}\n{done.stderr}"
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", printed, re.M), f"{command}\n{printed}"
    return done.stdout


def test_from_a_csv_to_monitoring(tmp_path):
    follow("tutorial.md", tmp_path)


def test_open_bandit(tmp_path, shared_data):
    for log in (shared_data / "open-bandit").glob("*.csv"):
        shutil.copy(log, tmp_path)
    printed = follow("tutorial-open-bandit.md", tmp_path)
    low, high = map(float, re.search(r"at least (\S+), it is at most (\S+),", printed).groups())
    assert low < 0.0046 < high
