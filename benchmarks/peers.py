"""Other projects' code, each in a virtual environment of its own under .peers/."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PEERS = Path(__file__).parents[1] / ".peers"


def python_with(name: str, requirements: Sequence[str], no_deps: Sequence[str] = ()) -> Path:
    """The interpreter of `.peers/NAME`, built if it is missing or held other requirements.

    Packages in `no_deps` are installed without their own dependencies.
    """
    folder = PEERS / name
    python, record = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join([*requirements, "# without dependencies", *no_deps])
    if not (record.exists() and record.read_text() == wanted):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        for packages, options in ((requirements, []), (no_deps, ["--no-deps"])):
            if packages:
                install = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
                subprocess.run([*install, *options, *packages], check=True, stdout=sys.stderr)
        record.write_text(wanted)
    return python
