"""Finds which text action each numbered column (prob_0, prob_1, ...) stands for."""

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.cells import Cells
from distsafe.logs.columns import Columns
from distsafe.logs.rounding import Digits


class Positions:
    """A column can be an action's only if it always equals `prob` where that action was taken."""

    def __init__(self) -> None:
        self._possible: dict[str, np.ndarray] = {}
        self._uniform = True

    def add(self, cells: Cells, codes: np.ndarray, labels: list[str], roles: list[str]) -> None:
        single = cells.columns.single
        for prefix in (prefix for prefix in ("", "target_") if f"{prefix}probs" in roles):
            probs = cells.matrix(f"{prefix}probs").astype(np.float64)
            self._uniform &= bool((probs == probs[:, :1]).all())
            if not (name := single.get(f"{prefix}prob") or single.get(f"{prefix}logp")):
                continue
            logged = cells.numbers(name, minus_infinity=True).astype(np.float64)
            chosen = logged if f"{prefix}prob" in single else np.exp(logged)
            tolerance = max(Digits(probs).tolerance, Digits(logged).tolerance) + 1e-6
            differ = np.abs(probs - chosen[:, None]) > tolerance
            fits = np.stack([np.bincount(codes, column) == 0 for column in differ.T], axis=1)
            for code, label in enumerate(labels):
                self._possible[label] = self._possible.get(label, True) & fits[code]
                if not self._possible[label].any():
                    remedy = f"No one column of the distribution always equals it for {label!r}."
                    cells.refuse(int(np.argmax(codes == code)), name, remedy)
        for label in labels:
            self._possible.setdefault(label, np.array(True))

    def labels(self, columns: Columns, roles: list[str], count: int) -> list[str]:
        """The action of each column. Actions that were never logged get stand-in names."""
        open_ = {label: fits & np.ones(count, bool) for label, fits in self._possible.items()}
        labels = [f"unlogged_{position}" for position in range(count)]
        if self._uniform and "mask" not in roles and len(open_) <= count:
            return sorted(open_) + labels[len(open_) :]
        free = np.ones(count, bool)
        while open_:
            before = len(open_)
            for label in list(open_):
                if len(fits := np.flatnonzero(open_[label] & free)) == 1:
                    labels[fits[0]], free[fits[0]] = label, False
                    del open_[label]
            if len(open_) == before:
                label = min(open_)
                raise InputError(
                    f"The log does not show which entry of {columns.of(roles[0])[0]!r} and its "
                    f"like is the action {label!r}. Name the columns after the actions, as in "
                    f"{'prob_' + label!r}, or number the actions from 0."
                )
        return labels
