"""Results as HTML pages. Once imported, this package hides the function `distsafe.report`, so
calling the package calls that function."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, folder: str | Path, *, out: str | Path | None = None) -> dict[str, Any]:
        from distsafe.report.page import report

        return report(folder, out=out)


sys.modules[__name__].__class__ = _Callable
