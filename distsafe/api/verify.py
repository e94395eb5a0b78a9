"""Check that a certificate, its policy and a log belong together."""

from pathlib import Path
from typing import Any

from distsafe.api.inputs import Reading, known_policy, opened_unscaled
from distsafe.certify.results import read_certificate
from distsafe.certify.verification import Recorded, differences
from distsafe.cluster.executors import open_executor
from distsafe.errors import InputError


def verify(
    folder: str | Path,
    log: Any,
    *,
    incumbent: Any = None,
    propensities: Any = None,
    workers: int | None = None,
    address: str | None = None,
) -> dict[str, Any]:
    """Recompute the certificate in `folder`. It spends no delta.

    `incumbent` and `propensities` are those that `improve` was given, if any.
    """
    certificate = read_certificate(Path(folder))

    def verdict(*found: str) -> dict[str, Any]:
        claim = None if found else certificate["claim"]
        return {"verified": not found, "claim": claim, "differences": list(found)}

    if not certificate.get("certified"):
        return verdict("This result is a refusal: it certifies no policy.")
    if certificate.get("incumbent_sha256") and incumbent is None:
        raise InputError("The certificate compares with an incumbent. Give it with --incumbent.")
    try:
        known = known_policy(Path(folder))
    except InputError as error:
        return verdict(str(error))
    try:
        extras = [condition.column for condition in Recorded.of(certificate).goal.conditions]
        stored = certificate["reading"]
        reading = Reading(columns=stored["columns"], obs=stored["obs"], actions=stored["actions"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return verdict(f"The certificate is damaged: {error}.")
    reading["propensities"] = propensities
    with (
        opened_unscaled(log, reading, incumbent, extras=extras) as (source, rival),
        open_executor(workers, address) as executor,
    ):
        try:
            return verdict(*differences(certificate, known, rival, source, executor))
        except InputError as error:
            return verdict(f"The certificate cannot have been issued for this log. {error}")
