"""The actions of a log, and the columns that hold a value for each action."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distsafe.logs.arrays import is_list, text_scalar, to_arrow, to_numpy
from distsafe.logs.cells import Cells
from distsafe.logs.log import ActionSpace


@dataclass(frozen=True)
class Actions:
    space: ActionSpace
    places: Mapping[str, np.ndarray]
    """For a distribution or a mask, the position in `space` of each of its entries."""

    def read(self, cells: Cells) -> np.ndarray:
        name = cells.columns.of("action")[0]
        if not self.space.is_discrete:
            values = cells.matrix("action").astype(np.float64)
            if values.shape[1] != self.space.dimensions:
                cells.refuse(0, name, f"An action has {self.space.dimensions} entries.")
            return values
        codes, spellings = coded_actions(cells)
        known = {spelling_of(label): place for place, label in enumerate(self.space.labels)}
        positions = np.array([known.get(spelling_of(s), -1) for s in spellings.to_pylist()])[codes]
        labels = self.space.labels
        shown = ", ".join(map(repr, labels)) if len(labels) < 9 else f"{labels[0]} to {labels[-1]}"
        remedy = f"The actions, from --actions or the probability columns, are {shown}."
        cells.require(positions >= 0, name, remedy)
        return positions

    def read_mask(self, cells: Cells) -> np.ndarray:
        mask = self.by_position(cells, "mask")
        if mask.dtype != bool:
            remedy = "A mask is 1 or true for an allowed action, and 0 or false for the rest."
            self.require(cells, "mask", (mask == 0) | (mask == 1), remedy)
        mask = mask.astype(bool)
        cells.require(mask.any(axis=1), cells.columns.of("mask")[0], "The mask allows no action.")
        return mask

    def by_position(self, cells: Cells, role: str) -> np.ndarray:
        """A role's matrix with a column for each action of the space, 0 where it has none."""
        matrix, places = cells.matrix(role), self.places[role]
        if matrix.shape[1] != len(places):
            cells.refuse(0, cells.columns.of(role)[0], f"Every list needs {len(places)} entries.")
        return spread(matrix, places, len(self.space.labels))

    def require(self, cells: Cells, role: str, valid: np.ndarray, remedy: str) -> None:
        """Like `Cells.require`, for a matrix from `by_position`."""
        if not valid.all():
            row, position = divmod(int(valid.argmin()), valid.shape[1])
            names = cells.columns.of(role)
            entry = int(np.argmax(self.places[role] == position)) if len(names) > 1 else 0
            cells.refuse(row, names[entry], remedy)


def spread(matrix: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """`count` columns, with those of the matrix at `places` and 0 in the rest."""
    if np.array_equal(places, np.arange(count)):
        return matrix
    wide = np.zeros((len(matrix), count), matrix.dtype)
    wide[:, places] = matrix
    return wide


def spelling_of(label: object) -> str:
    """One text for 7, 7.0, "7" and "7.0", and one for True and "TRUE"."""
    spelling = str(label).strip()
    if spelling.lower() in ("true", "false"):
        return "1" if spelling.lower() == "true" else "0"
    return re.sub(r"^(-?\d+)\.0+$", r"\1", spelling)


def is_vector(cells: Cells) -> bool:
    name = cells.columns.single.get("action")
    return name is None or is_list(cells.typed(name).type)


def coded_actions(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the distinct actions, and those. Vectors are joined: "1,0,2"."""
    names = cells.columns.of("action")
    if len(names) == 1 and is_list(cells.typed(names[0]).type):
        entries = [to_arrow(entry.astype(np.int64)) for entry in cells.block(names[0]).T]
    else:
        entries = [cells.present(name) for name in names]
    if pa.types.is_nested(entries[0].type):
        cells.refuse(0, names[0], "An action is a number, a text or a list of numbers.")
    if len(entries) > 1:
        texts = [entry.cast(pa.string()) for entry in entries]
        entries = [pc.binary_join_element_wise(*texts, text_scalar(","))]
    coded = entries[0].dictionary_encode()
    return to_numpy(coded.indices), coded.dictionary
