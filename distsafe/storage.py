"""Versioned files that appear whole or not at all."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from distsafe.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path.parent}: {error}. Choose another."
        ) from None
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, kind: str, version: int, body: Mapping[str, Any]) -> None:
    text = json.dumps({**_stamp(kind, version), **body}, indent=2, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The body of a file from `write_json`, refusing other kinds and newer versions."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise _unreadable(path, kind, error) from error
    return _body(document, path, kind, version)


def write_arrays(
    path: Path, kind: str, version: int, body: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """One safetensors file holding `arrays`, with `body` as JSON in its header."""
    header = {"distsafe": json.dumps({**_stamp(kind, version), **body})}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, header))


def read_arrays(
    path: Path, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            document = json.loads((file.metadata() or {}).get("distsafe", "null"))
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise _unreadable(path, kind, error) from error
    return _body(document, path, kind, version), arrays


def _stamp(kind: str, version: int) -> dict[str, Any]:
    return {"format": f"distsafe-{kind}", "format_version": version}


def _unreadable(path: Path, kind: str, cause: object) -> InputError:
    return InputError(f"Cannot read the {kind} {path}: {cause}. Give one that distsafe wrote.")


def _body(document: Any, path: Path, kind: str, version: int) -> dict[str, Any]:
    if not isinstance(document, dict) or document.pop("format", None) != f"distsafe-{kind}":
        raise _unreadable(path, kind, "it holds something else")
    found = document.pop("format_version", None)
    if not isinstance(found, int) or found > version:
        raise InputError(
            f"{path} has {kind} format {found}, and this distsafe reads up to {version}. "
            "Upgrade distsafe."
        )
    return document
