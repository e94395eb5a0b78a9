"""Take a policy out of distsafe."""

from pathlib import Path
from typing import Any

from distsafe import storage
from distsafe.certify.results import load_result
from distsafe.errors import InputError
from distsafe.policies.onnx_graph import to_onnx


def export(folder: str | Path, *, out: str | Path, mask: bool | None = None) -> dict[str, Any]:
    """Write the policy as ONNX. By default it takes a mask if its log had one."""
    if Path(out).suffix.lower() != ".onnx":
        raise InputError(f"Cannot tell the format of {out}. End it in .onnx.")
    policy, certificate = load_result(Path(folder))
    model = to_onnx(policy, policy.needs_mask if mask is None else mask)
    with storage.replacing(Path(out)) as scratch:
        scratch.write_bytes(model.SerializeToString())
    return {
        "out": str(out),
        "inputs": [value.name for value in model.graph.input],
        "text_inputs": list(policy.encoding.categories),
        "outputs": [value.name for value in model.graph.output],
        "actions": list(policy.space.labels),
        "policy_sha256": policy.digest(),
        "claim": certificate.get("claim"),
    }
