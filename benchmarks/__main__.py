"""`python -m benchmarks [NAME ...]` measures, and updates build/bench.json."""

import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from distsafe.storage import replacing

FOLDER, OUTPUT = Path(__file__).parent, Path("build/bench.json")


def main(names: list[str]) -> None:
    if not names:
        files = sorted(FOLDER.glob("[!_]*.py"))
        names = [file.stem for file in files if "\ndef measure(" in file.read_text()]
    for name in names:
        with tempfile.TemporaryDirectory() as state:
            os.environ["DISTSAFE_STATE"] = state
            rows = import_module(f"benchmarks.{name}").measure()
        for row in rows:
            missed = row["target"] is not None and row["value"] < row["target"]
            print(f"{'MISSED' if missed else 'ok':7}{json.dumps(row)}", flush=True)
        kept = json.loads(OUTPUT.read_text()) if OUTPUT.exists() else []
        kept = [row for row in kept if row.get("benchmark") != name]
        with replacing(OUTPUT) as scratch:
            scratch.write_text(
                json.dumps(kept + [{**r, "benchmark": name} for r in rows], indent=1)
            )


if __name__ == "__main__":
    main(sys.argv[1:])
