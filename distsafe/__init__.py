"""Improve a policy from its logs, with a statistical certificate.

Names load on first use, so that importing this costs nothing.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "check": "api.check",
    "collect": "api.collect",
    "estimate": "api.arrays",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "improve": "api.improve",
    "lower_bound": "api.arrays",
    "monitor": "api.monitor",
    "plan": "api.plan",
    "predict": "api.predict",
    "report": "reports.page",
    "run": "api.run",
    "sweep": "api.sweep",
    "verify": "api.verify",
    "Condition": "certify.goal",
    "ForeignPolicy": "policies.foreign",
    "InputError": "errors",
    "LoggingPolicy": "api.serving",
    "SafeAgent": "explore.agent",
    "Surrogate": "search.surrogate",
    "TabularTask": "explore.task",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'distsafe' has no attribute {name!r}")
    return getattr(import_module(f"distsafe.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
