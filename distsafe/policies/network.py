"""The policy that distsafe searches over, certifies and saves."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from distsafe import storage
from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.policies.architecture import Architecture
from distsafe.policies.encoding import Encoding, Features
from distsafe.policies.heads import Categorical, Gaussian, Head
from distsafe.policies.policy import Policy

POLICY_FILE = "policy.safetensors"
_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class NetworkPolicy(Policy):
    space: ActionSpace
    encoding: Encoding
    architecture: Architecture
    head: Head
    parameters: np.ndarray
    needs_mask: bool = False
    """Whether it learnt where some actions were not allowed, and so may favour those."""

    def with_parameters(self, parameters: np.ndarray) -> "NetworkPolicy":
        return replace(self, parameters=np.asarray(parameters, dtype=np.float32))

    def forward(self, features: Features, mask: np.ndarray | None = None) -> np.ndarray:
        """The head's inputs for each decision. Blocks keep the hidden layers in cache."""
        blocks = [
            self.architecture.forward(self.parameters, features.distinct[at : at + _BLOCK_ROWS])
            for at in range(0, max(len(features.distinct), 1), _BLOCK_ROWS)
        ]
        return masked(features.expand(np.concatenate(blocks)), mask)

    def outputs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        if self.needs_mask and mask is None:
            raise InputError(
                "The policy was made for decisions that allow only some actions. Say which, in a "
                "column mask or in mask_0, mask_1, ..."
            )
        return self.forward(self.encoding.encode(observations), mask)

    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        return self.head.probs(self.outputs(observations, mask))

    def on_log(self, log: Log) -> tuple[np.ndarray, np.ndarray | None]:
        if log.space == self.space:
            return self.head.assess(self.outputs(log.observations, log.mask), log.actions)
        return super().on_log(log)

    def sample(
        self, observations: Observations, rng: np.random.Generator, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        if isinstance(self.head, Categorical):
            return super().sample(observations, rng, mask)
        outputs = self.outputs(observations)
        actions = self.head.draw(outputs, rng)
        return actions, *self.head.assess(outputs, actions)

    def describe(self) -> dict[str, Any]:
        """Everything but the parameters, as JSON values."""
        return {
            "actions": asdict(self.space),
            "encoding": asdict(self.encoding),
            "architecture": asdict(self.architecture),
            "gaussian": asdict(self.head) if isinstance(self.head, Gaussian) else None,
            "needs_mask": self.needs_mask,
        }

    @classmethod
    def from_description(cls, body: dict[str, Any], parameters: np.ndarray) -> "NetworkPolicy":
        gaussian = body["gaussian"]
        return cls(
            ActionSpace(tuple(body["actions"]["labels"]), body["actions"]["dimensions"]),
            Encoding(**body["encoding"]),
            Architecture.parse(body["architecture"]),
            Gaussian(*map(tuple, gaussian.values())) if gaussian else Categorical(),
            parameters,
            body["needs_mask"],
        )

    def as_stored(self) -> "NetworkPolicy":
        """A copy that shares nothing with this one, and acts just as its saved file would."""
        description = json.loads(json.dumps(self.describe()))
        return NetworkPolicy.from_description(description, np.array(self.parameters, np.float32))

    def digest(self) -> str:
        description = json.dumps(self.describe()).encode()
        return hashlib.sha256(description + self.parameters.astype("<f4").tobytes()).hexdigest()

    def save(self, path: Path, attached: dict[str, np.ndarray] | None = None) -> None:
        """Write one file, with any `attached` arrays that must never be parted from the policy."""
        arrays = {**(attached or {}), "parameters": self.parameters}
        storage.write_arrays(path, "policy", 1, self.describe(), arrays)


def load_policy(path: str | Path) -> tuple[NetworkPolicy, dict[str, np.ndarray]]:
    """The policy in a file or result folder, and the arrays attached to it."""
    file = Path(path) / POLICY_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no policy at {path}. Give a folder where one was certified.")
    body, arrays = storage.read_arrays(file, "policy", 1)
    try:
        policy = NetworkPolicy.from_description(body, arrays.pop("parameters"))
    except (KeyError, TypeError) as error:
        raise InputError(f"The policy {file} is damaged ({error}). Restore it.") from error
    if policy.parameters.shape != (policy.architecture.size,):
        raise InputError(f"The policy {file} has the wrong number of parameters. Restore it.")
    return policy, arrays


def masked(outputs: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    return outputs if mask is None else np.where(mask, outputs, -np.inf)
