"""A constant-velocity model of one target's box."""

from siamfc.geometry.boxes import Box

VELOCITY_EMA_RATE = 0.1
SIZE_EMA_RATE = 0.1
# The weight of a measured center against the predicted one. A box that jumps to a neighbor thus misses the prediction.
POSITION_GAIN = 0.3
# A lost target is extrapolated for at most this many frames.
MAX_EXTRAPOLATED_FRAMES = 60


class MotionModel:
    """An alpha-beta filter. Points, sizes and velocities are complex numbers, whose real part is along x."""

    def __init__(self, box: Box) -> None:
        self._center = complex(*box.center)
        self._size = complex(box.w, box.h)
        self._velocity = 0j
        self._missed_frame_count = 0

    def predict_box(self) -> Box:
        """Return the box that is expected in the next frame."""
        center = self._center + self._velocity * min(self._missed_frame_count + 1, MAX_EXTRAPOLATED_FRAMES)
        return Box.from_center((center.real, center.imag), self._size.real, self._size.imag)

    def record_box(self, box: Box) -> None:
        center = complex(*box.center)
        if self._missed_frame_count:
            self._center = center
            self._missed_frame_count = 0
        else:
            error = center - self._center - self._velocity
            self._center += self._velocity + error * POSITION_GAIN
            self._velocity += error * POSITION_GAIN * VELOCITY_EMA_RATE
        self._size += (complex(box.w, box.h) - self._size) * SIZE_EMA_RATE

    def record_miss(self) -> None:
        self._missed_frame_count += 1
