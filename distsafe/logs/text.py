"""Numbers, flags and lists that were written as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distsafe.logs.arrays import matches, to_arrow

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_MISSING = r"|na|n/a|nan|null|none|#.*[!?]|#n/a|-|\?|[+-]?inf(inity)?"
_FRACTION = r"\D{0,3}\d[\d.,' ]*[.,]\d+\D{0,4}"
_SAMPLE = 64


def typed(texts: pa.Array) -> pa.Array:
    """The numbers, flags or lists that the texts spell, or else the texts."""
    head = texts.slice(0, _SAMPLE).drop_null()
    if len(head) and matches(head, r"(?s)[\[(].*[\])]").all():
        return _lists(texts)
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        try:
            head.cast(kind)  # a failing cast is slow, so try a few first
            return texts.cast(kind)
        except pa.ArrowInvalid:
            continue
    return texts


def are_flawed_numbers(texts: pa.Array) -> bool:
    """Whether these are numbers with gaps or slips, which must not pass for categories."""
    distinct = pc.unique(texts).drop_null()
    numbers = matches(distinct, NUMBER)
    if numbers.any() and (numbers | matches(distinct, _MISSING)).all():
        return True
    fractions = matches(distinct, _FRACTION) & ~matches(distinct, r".*[a-z].*|\d+(\.\d+){2,}")
    return bool(fractions.any() and np.mean(numbers | fractions) > 0.5)


def _lists(texts: pa.Array) -> pa.Array:
    """Lists as JSON, Python or NumPy prints them."""
    bare = pc.utf8_trim(pc.replace_substring_regex(texts, r"[\[\](),\s]+", " "), " ")
    lists = pc.split_pattern(bare, " ")
    entries = typed(lists.flatten())
    if pa.types.is_string(entries.type):
        return texts
    lengths = np.frombuffer(lists.buffers()[1], np.int32)[: len(lists) + 1]
    return pa.ListArray.from_arrays(to_arrow(lengths), entries, mask=lists.is_null())
