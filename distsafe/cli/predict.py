"""`distsafe predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import distsafe
from distsafe.cli import common
from distsafe.limits import ACTIONS


def predict(
    policy: Annotated[Path, Argument(metavar="DIR", help="A folder with a policy.")],
    table: Annotated[str, Argument(metavar="TABLE", help="Rows of observations.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet, .csv or .jsonl file.")],
    columns: common.Columns = None,
    as_json: common.Json = False,
) -> None:
    """Write the policy's action probabilities for each row of observations."""
    from distsafe.policies.network import load_policy

    with common.working():
        written = distsafe.predict(
            policy, table, out=out, columns=common.pairs(columns, "--column")
        )
    actions = list(load_policy(policy)[0].space.labels)
    common.show({"rows": len(written), "actions": actions, "out": str(out)}, as_json, summary)


def summary(result: dict[str, Any]) -> list[str]:
    actions = result["actions"]
    numbered = all(isinstance(action, int) and 0 <= action < ACTIONS for action in actions)
    renamed = [] if numbered else [f"prob_{k} is {action!r}" for k, action in enumerate(actions)]
    return [f"Wrote {result['rows']:,} rows to {result['out']}.", *renamed]
