"""Estimates how much of a target has left the frame, from how its box narrows against an edge."""

from siamfc.geometry.boxes import Box

# A box is at an edge if its gap to it is below this fraction of its own size.
EDGE_MARGIN = 0.1
ASPECT_EMA_RATE = 0.1
# At an edge, a box must be measured again once it has moved across it by this fraction of its size.
MAX_EDGE_TRANSLATION = 0.04


class TruncationEstimator:
    def __init__(self, box: Box) -> None:
        # Width over height while clear of the left and right edges, and the inverse while clear of the other two.
        self._relative_sizes = [box.w / box.h, box.h / box.w]
        self._box = box
        self.is_at_edge = False
        # The estimated fraction of the target that is inside the frame.
        self.visible_fraction = 1.0

    def record_box(self, box: Box, frame_shape: tuple[int, ...]) -> None:
        self._box = box
        self.is_at_edge = is_at_edge(box, frame_shape)
        self.visible_fraction = 1.0
        visible_box = box.clip_to_image(frame_shape[1], frame_shape[0])
        for axis, (size, other_size) in enumerate(((visible_box.w, box.h), (visible_box.h, box.w))):
            relative_size = size / other_size
            if _is_at_axis_edge(box, frame_shape, axis):
                self.visible_fraction = min(self.visible_fraction, relative_size / self._relative_sizes[axis])
            else:
                self._relative_sizes[axis] += (relative_size - self._relative_sizes[axis]) * ASPECT_EMA_RATE

    def allows_translation(self, box: Box, frame_shape: tuple[int, ...]) -> bool:
        """Return whether the estimate still holds for `box`, which is the last recorded box after a translation."""
        for axis in (0, 1):
            has_moved = abs(box[axis] - self._box[axis]) > MAX_EDGE_TRANSLATION * box[axis + 2]
            if has_moved and _is_at_axis_edge(box, frame_shape, axis):
                return False
        return True


def is_at_edge(box: Box, frame_shape: tuple[int, ...]) -> bool:
    return _is_at_axis_edge(box, frame_shape, 0) or _is_at_axis_edge(box, frame_shape, 1)


def _is_at_axis_edge(box: Box, frame_shape: tuple[int, ...], axis: int) -> bool:
    """`axis` is 0 for the left and right edges, and 1 for the top and bottom."""
    start = box[axis]
    size = box[axis + 2]
    return min(start, frame_shape[1 - axis] - start - size) < EDGE_MARGIN * size
