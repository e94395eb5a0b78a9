"""The time column, as seconds."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distsafe.errors import InputError
from distsafe.logs.arrays import is_number, to_numpy
from distsafe.logs.cells import Cells

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_RIVAL_DATES = tuple(
    order.replace("/", mark)
    for order in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
    for mark in "/-"
)
_EARLIEST_CLOCK = 1e7
"""Seconds since 1970 and dates such as 20240131 are above this."""
_REMEDY = "Write times as 2024-01-31 14:05:00, or as numbers."


def read_times(cells: Cells, name: str) -> np.ndarray:
    """Seconds since 1970, with times that name no zone taken as UTC. Numbers stay as they are."""
    cells.present(name)
    column = cells.typed(name)
    if is_number(column.type):
        return cells.numbers(name).astype(np.float64)
    if pa.types.is_string(column.type):
        return _parse(cells, name)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if not (pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type)):
        cells.refuse(0, name, _REMEDY)
    return _seconds(column)


def require_clock(times: np.ndarray, starts: np.ndarray, name: str) -> None:
    """Splitting a log on how long things took would choose the test episodes by their outcome.

    `starts` are the rows at which episodes begin.
    """
    if times.min() >= _EARLIEST_CLOCK:
        return
    gaps = np.diff(times[np.sort(starts)])
    if (gaps < 0).any() and (gaps > 0).any() and np.ptp(np.diff(np.sort(times))) > 0:
        raise InputError(
            f"Column {name!r} has small numbers in no order, which could be durations. If they "
            f"say when each decision was made, confirm that with --column time={name}. If not, "
            "leave them out with --column time=."
        )


def _seconds(times: pa.Array) -> np.ndarray:
    whole, part = np.divmod(to_numpy(times.cast(pa.int64())), int(_TICKS[times.type.unit]))
    return whole + part / _TICKS[times.type.unit]


def _parse(cells: Cells, name: str) -> np.ndarray:
    texts = cells.raw(name)
    for zone in (None, "UTC"):
        try:
            texts.slice(0, 1).cast(pa.timestamp("ns", zone))
            return _seconds(texts.cast(pa.timestamp("ns", zone)))
        except pa.ArrowInvalid:
            continue
    coded = pc.dictionary_encode(texts)
    codes = to_numpy(coded.indices)
    spellings = [_tidy(text) for text in coded.dictionary.to_pylist()]
    attempts = [_read_as(date, spellings) for date in (*_DATES, *_RIVAL_DATES)]
    readings = [np.array(times) for times in attempts if len(times) == len(spellings)]
    if not readings:
        cells.require(codes != max(map(len, attempts)), name, _REMEDY)
    for other in readings[1:]:
        remedy = f"Its day, month and year could be in another order. {_REMEDY}"
        cells.require((other == readings[0])[codes], name, remedy)
    return readings[0][codes]


def _tidy(text: str) -> str:
    text = re.sub(r"(?<=\d)T(?=\d)|,? +", " ", text.strip())
    return re.sub(r" ?(UTC|GMT|Z)$", "+00:00", text)


def _read_as(date: str, spellings: list[str]) -> list[float]:
    """The times, up to the first that does not have this form of date."""
    forms = [date + clock + zone for clock in _CLOCKS for zone in ("", "%z", " %z")]
    times: list[float] = []
    for spelling in spellings:
        for position, form in enumerate(forms):
            try:
                time = datetime.strptime(spelling, form)
            except ValueError:
                continue
            times.append(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
            forms.insert(0, forms.pop(position))
            break
        else:
            break
    return times
