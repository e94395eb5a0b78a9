"""`python -m benchmarks.audit [TRIALS [WORD ...]]`: the whole pipeline against exact answers.

A trial is an error if anything that it certified is false, the size of the gain included. The
audit fails if a guaranteed method errs significantly more often than delta, or if a method
without a guarantee is not caught.
"""

import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.stats import binom

from benchmarks.audit_cases import CASES, DELTA
from distsafe.seeds import stream

SIGNIFICANCE = 0.001


def audit(name: str, trials: int, seed: int = 0) -> dict:
    found = []
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as state, patch.dict(os.environ, DISTSAFE_STATE=state):
            found.append(CASES[name].trial(stream(seed, name, trial)))
    claims, errors = np.sum(found, axis=0).tolist()
    caught = bool(binom.sf(errors - 1, trials, DELTA) < SIGNIFICANCE)
    rates = {"error_rate": errors / trials, "power": claims / trials}
    return {
        "case": name,
        "trials": trials,
        **rates,
        "as_expected": caught != CASES[name].guaranteed,
    }


def main(trials: str = "1000", *words: str) -> None:
    names = [name for name in CASES if all(word in name for word in words)]
    counts = [max(int(trials) // CASES[name].cost, 1) for name in names]
    rows = []
    print("| Case | Trials | Error rate | Certified | Within delta |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for row in pool.map(audit, names, counts):
            rows.append(row)
            within = "yes" if row["as_expected"] == CASES[row["case"]].guaranteed else "no"
            cells = row["case"], row["trials"], f"{row['error_rate']:.3f}", f"{row['power']:.2f}"
            print("", *cells, within, "", sep=" | ", flush=True)
    Path("build").mkdir(exist_ok=True)
    Path("build/audit.json").write_text(json.dumps(rows, indent=1))
    if surprises := [row["case"] for row in rows if not row["as_expected"]]:
        sys.exit(f"The audit failed: {', '.join(surprises)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
