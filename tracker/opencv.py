"""siamfc behind the interface of `cv2.Tracker`, for code that was written for OpenCV's trackers."""

from collections.abc import Iterable
from typing import Any, Self

import cv2

from siamfc.geometry.validation import ImageLike, validate_frame
from siamfc.tracking.tracker import Tracker

__all__ = ["TrackerSiamFC", "TrackerSiamFC_create"]


class TrackerSiamFC:
    """Replaces `cv2.TrackerMIL`, `cv2.TrackerVit` and OpenCV's other trackers. The names are OpenCV's.

    Args:
        *args: The arguments of `siamfc.Tracker`.
        **kwargs: Likewise.

    Raises:
        InputError: If the model is missing, damaged or not a tracker, or if an option is invalid.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._tracker = Tracker(*args, **kwargs)
        self._score = 0.0

    @classmethod
    def create(cls, *args: Any, **kwargs: Any) -> Self:
        """Return a new tracker. The arguments are those of `siamfc.Tracker`."""
        return cls(*args, **kwargs)

    def init(self, image: ImageLike | cv2.UMat, boundingBox: Iterable[float]) -> None:
        """Start tracking an object, and discard any previous one.

        Args:
            image: An image that shows the object.
            boundingBox: The object's x, y, w and h, as `cv2.selectROI` returns them.

        Raises:
            InputError: If the image or the box is invalid.
        """
        self._tracker.init(_download_image(image), boundingBox)
        self._score = 1.0

    def update(self, image: ImageLike | cv2.UMat) -> tuple[bool, tuple[int, int, int, int]]:
        """Locate the object in the next image.

        Args:
            image: The next image.

        Returns:
            Whether the object was found, and its x, y, w and h, which are inside the image and so can slice it. After
            False, the box is the last one, and later calls may find the object again.

        Raises:
            InputError: If the image is invalid, or if `init` has not been called.
        """
        frame = validate_frame(_download_image(image))
        box, self._score, lost = self._tracker.update(frame)
        height, width = frame.shape[:2]
        left, top, right, bottom = map(round, box.clip_to_image(width, height).xyxy)
        left = min(left, width - 1)
        top = min(top, height - 1)
        return not lost, (left, top, max(min(right, width) - left, 1), max(min(bottom, height) - top, 1))

    def getTrackingScore(self) -> float:
        """Return the estimated probability that the last box is on the object."""
        return self._score


# The spelling of `cv2.TrackerMIL_create`.
TrackerSiamFC_create = TrackerSiamFC.create


def _download_image(image: ImageLike | cv2.UMat) -> ImageLike:
    return image.get() if isinstance(image, cv2.UMat) else image
