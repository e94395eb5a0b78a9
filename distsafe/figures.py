"""Bounds as text, rounded to their safe side."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context


def rounded_down(bound: float, digits: int = 3) -> str:
    return rounded(bound, digits, ROUND_FLOOR)


def rounded_up(bound: float, digits: int = 3) -> str:
    return rounded(bound, digits, ROUND_CEILING)


def rounded(bound: float, digits: int = 3, way: str = ROUND_HALF_EVEN) -> str:
    return f"{float(Context(digits, way).create_decimal(repr(float(bound)))):,.15g}"
