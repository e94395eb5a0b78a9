"""Installs the last commit outside the checkout, from a wheel and from a git URL, and uses it.

To save gigabytes, each fresh environment borrows this one's third-party packages through a .pth
file. Python does not follow the .pth files in a borrowed folder, so the editable distsafe stays out
of reach: the environment cannot import distsafe until it is installed there.
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.problems import Bandit
from benchmarks.timing import row
from distsafe.seeds import stream

ROOT = Path(__file__).parents[1]
SWEEP = """
algorithm: {gradient: , nudge: {steps: 2}}
env: transit-small
seeds: 1
settings: {episodes: 300, cycles: 1, score_runs: 10}
metric: policy.mean
"""
WHERE = """
from distsafe.cluster.executors import open_executor

def where(*_):
    import distsafe, distsafe_baselines
    return [distsafe.__file__, distsafe_baselines.__file__]

with open_executor(workers=2) as executor:
    print(*sum(executor.map(where, None, range(4)), where()), sep="\\n")
"""


def run(folder: Path, *command: object) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["DISTSAFE_STATE"] = tempfile.mkdtemp(dir=folder)
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def environment(folder: Path) -> Path:
    """Its bin folder. It has links to every third-party package here, and nothing of ours."""
    home, borrowed = folder / "env", folder / "borrowed"
    venv.create(home, symlinks=True)
    borrowed.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "distsafe" not in entry.name:
            (borrowed / entry.name).symlink_to(entry)
    own = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (own / "borrowed.pth").write_text(f"{borrowed}\n")
    absent = "import importlib.util as u; assert u.find_spec('distsafe') is None"
    run(folder, home / "bin/python", "-c", absent)
    return home / "bin"


def plug_in(folder: Path) -> Path:
    """The files in docs/extending.md: each code block that starts with its file's name."""
    package = folder / "plug-in"
    package.mkdir()
    manual = (ROOT / "docs/extending.md").read_text()
    for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        (package / name).write_text(code)
    return package


def used(folder: Path, requirement: object) -> dict[str, bool]:
    folder.mkdir()
    programs = environment(folder)
    python = programs / "python"
    run(folder, python, "-m", "pip", "install", "--no-deps", requirement, plug_in(folder))
    problem = Bandit.of_means([0.5, 0.5], [0.3, 0.7])
    pq.write_table(problem.table(4000, stream(0, "packaging")), folder / "log.parquet")
    (folder / "sweep.yaml").write_text(SWEEP)

    def distsafe(arguments: str) -> dict:
        return json.loads(run(folder, programs / "distsafe", *arguments.split(), "--json"))

    improve = "improve log.parquet --return-range 0 1"
    ours = distsafe(f"{improve} --out result")
    theirs = distsafe(f"{improve} --search nudge --set steps=6 --out nudged")
    distsafe("report result")
    loop = distsafe("run nudge --env transit-small --episodes 300 --set score_runs=10 --out loop")
    sweep = distsafe("sweep sweep.yaml --out swept --workers 2")
    files = run(folder, python, "-c", WHERE).splitlines()
    return {
        "the driver and Ray's workers import the installed copy": len(files) == 10
        and all(Path(file).is_relative_to(programs.parent) for file in files),
        "improve certifies": ours["certified"],
        "report writes a page": "data:image/png" in (folder / "result/report.html").read_text(),
        "a plug-in's search certifies": theirs["certified"],
        "a plug-in's algorithm runs": loop["episodes_logged"] > 0,
        "a sweep runs our algorithm and a plug-in's": (sweep["trials"], sweep["failed"]) == (2, 0),
    }


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        run(folder, "git", "clone", ROOT, "source")
        run(folder, sys.executable, "-m", "build", "--outdir", "dist", "source")
        (wheel,) = folder.glob("dist/*.whl")
        with zipfile.ZipFile(wheel) as archive:
            held = {name for name in archive.namelist() if ".dist-info/" not in name}
        tracked = run(folder, "git", "-C", "source", "ls-files", "distsafe", "baselines").split()
        checks = {
            "the wheel claims only our import names": {name.split("/")[0] for name in held}
            == {"distsafe", "distsafe_baselines"},
            "the wheel holds every file of the packages": held
            == {re.sub("^baselines", "distsafe_baselines", name) for name in tracked},
        }
        for way, requirement in (("wheel", wheel), ("git", f"git+{ROOT.as_uri()}")):
            checks |= {f"{way}: {k}": ok for k, ok in used(folder / way, requirement).items()}
    return [row(name, passed, 1.0) for name, passed in checks.items()]
