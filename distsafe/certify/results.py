"""The result folder. A new result never overwrites an earlier one, nor stands beside its policy."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from distsafe import storage
from distsafe.certify.improvement import Result
from distsafe.errors import InputError
from distsafe.policies.network import POLICY_FILE, NetworkPolicy, load_policy

CERTIFICATE_FILE = "certificate.json"
EARLIER = "earlier"


def check_folder(folder: Path) -> None:
    """Fail before any delta is spent if the result could not be written."""
    with _writing(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    if (folder / CERTIFICATE_FILE).exists():
        read_certificate(folder)
    elif (folder / POLICY_FILE).exists():
        raise InputError(f"{folder} holds a policy that `improve` did not write. Choose another.")


def write_result(result: Result, folder: Path) -> None:
    writers = dict(result.files)
    if (known := result.policy) and isinstance(policy := known.policy, NetworkPolicy):
        writers[POLICY_FILE] = lambda path: policy.save(path, known.attachments())
    body = {**result.certificate, "files": sorted(writers)}
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(folder / ".lock"),
            tempfile.TemporaryDirectory(prefix=".", dir=folder) as name,
        ):
            staged = Path(name)
            for file, write in writers.items():
                write(staged / file)
            storage.write_json(staged / CERTIFICATE_FILE, "certificate", 1, body)
            _set_aside(folder, staged)
            # The certificate goes first, so that no policy is ever there without its own.
            for file in (CERTIFICATE_FILE, *writers):
                (staged / file).replace(folder / file)


def read_certificate(folder: Path) -> dict[str, Any]:
    return storage.read_json(folder / CERTIFICATE_FILE, "certificate", 1)


def load_result(path: Path) -> tuple[NetworkPolicy, dict[str, Any]]:
    """A policy and its certificate, which is empty where there is none, as after a `run`."""
    policy, _ = load_policy(path)
    folder = path if path.is_dir() else path.parent
    beside = (folder / CERTIFICATE_FILE).exists() and (path.is_dir() or path.name == POLICY_FILE)
    certificate = read_certificate(folder) if beside else {}
    if beside and not (
        certificate.get("certified") and certificate.get("policy_sha256") == policy.digest()
    ):
        raise InputError(f"The certificate in {folder} is not for the policy there. Restore both.")
    return policy, certificate


def _set_aside(folder: Path, staged: Path) -> None:
    old, new = folder / CERTIFICATE_FILE, staged / CERTIFICATE_FILE
    if old.exists() and old.read_bytes() == new.read_bytes():
        return
    names = {POLICY_FILE, "report.html", *(path.name for path in staged.iterdir())}
    names.update(
        Path(name).name for name in (read_certificate(folder)["files"] if old.exists() else ())
    )
    present = sorted(
        (n for n in names if (folder / n).exists()), key=lambda n: n == CERTIFICATE_FILE
    )
    if present:
        archive = next(p for n in count(1) if not (p := folder / EARLIER / str(n)).exists())
        archive.mkdir(parents=True)
        for name in present:
            shutil.move(folder / name, archive / name)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {folder}: {error}. Choose another."
        ) from error
