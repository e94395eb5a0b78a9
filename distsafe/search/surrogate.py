"""The Hi-CoLA network: a policy's lower bound as a function of its parameters."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from distsafe import storage
from distsafe.errors import InputError
from distsafe.policies.architecture import Architecture
from distsafe.policies.network import NetworkPolicy, load_policy
from distsafe.search.cloud import Cloud

SURROGATE_FILE = "surrogate.safetensors"
_HIDDEN = (16,)
_PENALTY = 0.3


@dataclass(frozen=True)
class Surrogate:
    """A prediction, never a certificate. Bounds are in the user's reward units."""

    centre: np.ndarray
    spread: np.ndarray
    parameters: np.ndarray
    architecture: Architecture
    label_mean: float
    label_spread: float
    held_out_error: float = 0.0
    """The root mean square error on candidates that it was not fitted to."""

    @classmethod
    def fit(
        cls, cloud: Cloud, numbers: np.ndarray, bounds: np.ndarray, rng: np.random.Generator
    ) -> "Surrogate":
        # A candidate's mirror image would give it away, so pairs are held out together.
        held = np.unique(numbers // 2, return_inverse=True)[1] % 10 == 1
        policies = np.stack([cloud.parameters(number) for number in numbers])
        shape = Architecture(len(cloud.centre), _HIDDEN, 1)
        spread = max(float(bounds[~held].std()), 1e-12)
        start = shape.initial(rng) / 10
        blank = cls(cloud.centre, cloud.spread, start, shape, float(bounds[~held].mean()), spread)
        targets = (bounds[~held, None] - blank.label_mean) / spread

        inputs = blank._standardised(policies[~held])
        batch = (inputs, lambda outputs: (outputs - targets) / len(targets))
        fitted = replace(blank, parameters=shape.fit(start, lambda: batch, 200, 0.003, _PENALTY))
        errors = fitted._predict(policies[held]) - bounds[held]
        return replace(fitted, held_out_error=float(np.sqrt(np.mean(errors**2))))

    def predict(self, policy: NetworkPolicy | np.ndarray | str | Path) -> float:
        """The bound for a nearby policy, given as itself, its parameters or its folder."""
        policy = load_policy(policy)[0] if isinstance(policy, str | Path) else policy
        parameters = policy.parameters if isinstance(policy, NetworkPolicy) else np.asarray(policy)
        if parameters.shape != self.centre.shape:
            raise InputError(
                f"The policy has {parameters.size} parameters, and the surrogate knows policies "
                f"with {self.centre.size}. Ask about one from the same search."
            )
        return float(self._predict(parameters[None])[0])

    def slope(self, parameters: np.ndarray) -> np.ndarray:
        """The gradient of the predicted bound in the policy's parameters."""
        inputs = self._standardised(parameters[None])
        slope = self.architecture.gradient(self.parameters, inputs, np.ones_like, of_inputs=True)
        return self.label_spread * slope[0] * self._precision

    def save(self, path: Path) -> None:
        body = asdict(self)
        arrays = {name: body.pop(name) for name in ("centre", "spread", "parameters")}
        storage.write_arrays(path, "surrogate", 1, body, arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "Surrogate":
        body, arrays = storage.read_arrays(Path(folder) / SURROGATE_FILE, "surrogate", 1)
        return cls(**{**body, **arrays, "architecture": Architecture.parse(body["architecture"])})

    @property
    def _precision(self) -> float:
        """One scale for all weights. Its own would make a weight near 0 look all-important."""
        return 1 / max(float(np.sqrt(np.mean(self.spread**2))), 1e-12)

    def _standardised(self, policies: np.ndarray) -> np.ndarray:
        return ((policies - self.centre) * self._precision).astype(np.float32)

    def _predict(self, policies: np.ndarray) -> np.ndarray:
        outputs = self.architecture.forward(self.parameters, self._standardised(policies))
        return self.label_mean + self.label_spread * outputs[:, 0].astype(np.float64)
