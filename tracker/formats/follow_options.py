"""The options of the `follow` format."""

from collections.abc import Collection
from dataclasses import dataclass

from siamfc.errors import InputError

MAX_SMOOTHING_SECONDS = 60


@dataclass(frozen=True)
class FollowOptions:
    """Which object the `follow` format follows, and how.

    Attributes:
        object_id: The object's id. The default is the lowest.
        size: The crop's width and height, in the source's pixels. The default is 2.5 times the object's size, in the
            source's aspect ratio.
        smoothing: The length in seconds of the window over which the crop's motion is smoothed.

    Raises:
        InputError: If a side of `size` is not a positive even number, or if `smoothing` is not from 0 to 60.
    """

    object_id: int | None = None
    size: tuple[int, int] | None = None
    smoothing: float = 1.5

    def __post_init__(self) -> None:
        if self.size and any(side <= 0 or side % 2 for side in self.size):
            raise InputError(f"H.264 requires a positive, even width and height, not {self.size[0]}x{self.size[1]}.")
        if not 0 <= self.smoothing <= MAX_SMOOTHING_SECONDS:
            raise InputError(f"The smoothing must be from 0 to {MAX_SMOOTHING_SECONDS} seconds, not {self.smoothing}.")

    def check_frame_size(self, width: int, height: int) -> None:
        """Raise `InputError` if the crop does not fit in a frame of `width` by `height` pixels."""
        if self.size and (self.size[0] > width or self.size[1] > height):
            raise InputError(f"A {self.size[0]}x{self.size[1]} crop does not fit in the {width}x{height} frame.")

    def check_object_id(self, object_ids: Collection[int]) -> None:
        """Raise `InputError` if the object to follow is not one of `object_ids`."""
        if self.object_id is not None and self.object_id not in object_ids:
            raise InputError(f"There is no visible object with id {self.object_id} to follow. Ids count from 0.")
