"""The tracker's output for one target on one frame."""

from typing import NamedTuple

from siamfc.geometry.boxes import Box


class Result(NamedTuple):
    """Unpacks as `box, score, lost`.

    Attributes:
        box: The estimated box. While the target is lost, it is the last box that was tracked.
        score: The estimated probability that `box` is on the target.
        lost: Whether the target was not found on this frame.
    """

    box: Box
    score: float
    lost: bool


# One frame's results, by target id.
type Results = dict[int, Result]
