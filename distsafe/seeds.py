"""Random streams that depend on what is drawn, never on where or when."""

import zlib

import numpy as np

from distsafe.errors import InputError


def stream(seed: int, purpose: str, *item: int) -> np.random.Generator:
    """The generator for one (seed, purpose, item number)."""
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number of at least 0.")
    key = (zlib.crc32(purpose.encode()), *item)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def subseed(seed: int, purpose: str, *item: int) -> int:
    """A seed for a nested job, or for a library that takes an integer."""
    return int(stream(seed, purpose, *item).integers(2**31))
