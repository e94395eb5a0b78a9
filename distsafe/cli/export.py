"""`distsafe export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import distsafe
from distsafe.cli import common


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder with a policy.")],
    out: Annotated[Path, Option(metavar="FILE", help="An .onnx file.")],
    mask: Annotated[
        bool | None, Option(help="Take the allowed actions too. By default, if the log had them.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Write the policy, with its observation encoding, as an ONNX model."""
    with common.working():
        result = distsafe.export(folder, out=out, mask=mask)
    common.show(result, as_json, summary)


def summary(result: dict[str, Any]) -> list[str]:
    inputs = [f"{n!r} (text)" if n in result["text_inputs"] else repr(n) for n in result["inputs"]]
    order = f", for the actions {_some(list(map(repr, result['actions'])))}" * bool(
        result["actions"]
    )
    return [
        f"Wrote {result['out']}. Its inputs: {_some(inputs) or 'none'}.",
        f"It returns {' and '.join(result['outputs'])}{order}.",
        "Draw each action from that distribution: always taking the likeliest is another policy.",
        *([] if result["claim"] else ["No certificate came with this policy."]),
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")
