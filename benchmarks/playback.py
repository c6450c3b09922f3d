"""Extends a short run of frames without a discontinuity in its motion."""

import itertools
from collections.abc import Iterator


def cycle_ping_pong[Item](items: list[Item]) -> Iterator[Item]:
    """Yield `items` forward and backward without end, and without repeating either end: a, b, c, b, a, b and so on."""
    return itertools.cycle(items + items[-2:0:-1])
