"""One way to call functions, torch modules, d3rlpy algorithms and RLlib modules.

An adapter answers with probabilities or logits, or with a torch distribution. No library is
imported here unless the user's model comes from it.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from distsafe.errors import InputError

NO_DENSITY = (
    "This policy is deterministic over continuous actions, so it has no density and a log cannot "
    "weigh it. Give the distribution that it would be deployed with, such as its action plus "
    "Gaussian noise."
)


@dataclass(frozen=True)
class Adapter:
    """A plain function of NumPy arrays."""

    model: Any
    greedy: bool

    @property
    def name(self) -> str:
        return getattr(self.model, "__name__", type(self.model).__name__)

    def __call__(self, inputs: Any) -> Any:
        return self.model(inputs)

    def weights(self) -> Iterator[bytes]:
        for module in self._modules():
            for value in module.state_dict().values():
                if hasattr(value, "detach"):
                    yield as_array(value).tobytes()

    def _modules(self) -> list[Any]:
        return []


class _Torch(Adapter):
    def __call__(self, inputs: Any) -> Any:
        with _evaluating(self.model):
            return self.model(_tensors(inputs, self.model))

    def _modules(self) -> list[Any]:
        return [self.model]


class _D3rlpy(Adapter):
    def __call__(self, inputs: np.ndarray) -> Any:
        algorithm, impl = self.model, self.model.impl
        if impl is None:
            raise InputError(f"This {self.name} has no network yet. Fit or load it first.")
        shaped = _shaped(inputs, impl.observation_shape)
        if not self.greedy:
            return self._sampled(shaped)
        if algorithm.get_action_type().name != "DISCRETE":
            raise InputError(f"{NO_DENSITY} For SAC or CQL as it samples, give greedy=False.")
        return algorithm.predict(shaped)[:, None] == np.arange(impl.action_size)

    def _sampled(self, inputs: np.ndarray) -> Any:
        """The distribution of `sample_action`."""
        import torch
        from d3rlpy.algos.qlearning.torch.sac_impl import DiscreteSACImpl, SACImpl

        algorithm, impl = self.model, self.model.impl
        sampler = type(impl).inner_sample_action
        # The others repeat `predict`, or clip their samples, which leaves no density.
        if sampler not in (SACImpl.inner_sample_action, DiscreteSACImpl.inner_sample_action):
            raise InputError(f"d3rlpy's {self.name} has no distribution that a log can weigh.")
        with _evaluating(impl.policy):
            seen, scaler = _tensors(inputs, impl.policy), algorithm.observation_scaler
            output = impl.policy(scaler.transform(seen) if scaler else seen)
            if isinstance(impl, DiscreteSACImpl):
                return output
            ends = torch.tensor([[-1.0], [1.0]]).to(output.mu).expand(2, impl.action_size)
            scaler = algorithm.action_scaler
            low, high = scaler.reverse_transform(ends) if scaler else ends
            return _squashed(output.mu, output.logstd.exp(), low, high)

    def _modules(self) -> list[Any]:
        return list(self.model.impl.modules.get_torch_modules().values())


class _Rllib(_Torch):
    def __call__(self, inputs: np.ndarray) -> Any:
        from gymnasium import spaces

        module, seen, actions = self.model, self.model.observation_space, self.model.action_space
        if module.is_stateful() or not isinstance(actions, spaces.Discrete | spaces.Box):
            raise InputError(
                "An RLlib module must have no memory, and a Discrete or Box action space. Wrap "
                "any other in a function that returns each action's probability."
            )
        if isinstance(seen, spaces.Box):
            inputs = _shaped(inputs, seen.shape)
        with _evaluating(module):
            output = module.forward_inference({"obs": _tensors(inputs, module)})
        if "actions" not in output:
            return self._distribution(output["action_dist_inputs"])
        if "action_dist_inputs" in output:
            raise InputError(
                f"{self.name} gives both actions and a distribution. Wrap it in a function that "
                "returns the one that you would deploy."
            )
        if isinstance(actions, spaces.Box):
            raise InputError(NO_DENSITY)
        return as_array(output["actions"])[:, None] == np.arange(int(actions.n))

    def _distribution(self, parameters: Any) -> Any:
        from torch.distributions import Categorical, Normal

        given = self.model.get_inference_action_dist_cls().from_logits(parameters)
        kinds = {kind.__name__ for kind in type(given).__mro__}
        if "TorchCategorical" in kinds:
            return Categorical(logits=given.logits)
        if not kinds & {"TorchDiagGaussian", "TorchSquashedGaussian"}:
            raise InputError(
                f"Cannot read RLlib's {type(given).__name__}. Wrap the module in a function that "
                "returns a torch distribution."
            )
        means, spreads = given._dist.loc, given._dist.scale
        if "TorchDiagGaussian" in kinds:
            return Normal(means, spreads)
        return _squashed(means, spreads, given.low, given.high)


def adapter_for(model: Any, greedy: bool | None) -> Adapter:
    """d3rlpy deploys `predict`, so its algorithms are greedy unless the user says otherwise."""
    if is_instance(model, "d3rlpy.algos", "QLearningAlgoBase"):
        return _D3rlpy(model, greedy is not False)
    if is_instance(model, "ray.rllib.core.rl_module.torch.torch_rl_module", "TorchRLModule"):
        return _Rllib(model, bool(greedy))
    if is_instance(model, "torch.nn", "Module"):
        return _Torch(model, bool(greedy))
    if not callable(model):
        raise InputError(
            f"Cannot use a {type(model).__name__} as a policy. Give a result folder, a function, "
            "a torch module, a d3rlpy algorithm or an RLlib module."
        )
    return Adapter(model, bool(greedy))


def is_instance(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_array(value: Any) -> np.ndarray:
    if is_instance(value, "torch", "Tensor"):
        value = value.detach().cpu()
        return (value.double() if value.is_floating_point() else value).numpy()
    return np.asarray(value)


def _shaped(inputs: np.ndarray, shape: Any) -> np.ndarray:
    if np.prod(shape) != inputs.shape[1]:
        raise InputError(
            f"The policy takes observations of shape {tuple(shape)}, and the log has "
            f"{inputs.shape[1]} columns. List its own in ForeignPolicy(model, columns=[...])."
        )
    return inputs.reshape(len(inputs), *shape)


def _squashed(means: Any, spreads: Any, low: Any, high: Any) -> Any:
    from torch import distributions as d

    stretch = d.AffineTransform((high + low) / 2, (high - low) / 2)
    normal = d.Normal(means.double(), spreads.double())
    return d.TransformedDistribution(normal, [d.TanhTransform(), stretch])


def _tensors(inputs: Any, module: Any) -> Any:
    """With the type and device of the module's parameters. Text stays in NumPy."""
    import torch

    if isinstance(inputs, dict):
        return {n: v if v.dtype == object else _tensors(v, module) for n, v in inputs.items()}
    return torch.tensor(inputs).to(next(module.parameters(), torch.zeros(0)))


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    import torch

    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, training in modes:
            part.training = training
