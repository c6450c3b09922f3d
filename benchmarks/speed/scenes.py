"""The rendered video on which trackers are timed."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from siamfc.benchmarks.playback import cycle_ping_pong
from siamfc.benchmarks.speed.options import FRAME_SIZES
from siamfc.datasets.synthetic import SyntheticVideo
from siamfc.geometry.boxes import Box
from siamfc.video.decoding import Frame
from siamfc.video.writer import VideoWriter

# The target's width as a fraction of the frame's.
TARGET_SIZES = {"small": 0.06, "large": 0.3}
DISTINCT_FRAME_COUNT = 10


class SpeedScenario:
    """The synthetic video's first frames, scaled to a key of `FRAME_SIZES` and one of `TARGET_SIZES`."""

    def __init__(self, frame_size_name: str, target_size_name: str) -> None:
        self.frame_size_name = frame_size_name
        self.target_size_name = target_size_name
        width, height = FRAME_SIZES[frame_size_name]
        video = SyntheticVideo()
        self._frame_rate = video.frame_rate

        # The target is centered on the first frame.
        source_box = video.get_ground_truth(0)
        scale = TARGET_SIZES[target_size_name] * width / source_box.w
        self.initial_box = Box.from_center((width / 2, height / 2), source_box.w * scale, source_box.h * scale)
        source_x, source_y = source_box.center
        matrix = np.array([[scale, 0, width / 2 - source_x * scale], [0, scale, height / 2 - source_y * scale]])
        self.images = [
            cv2.warpAffine(frame.image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
            for frame in islice(video.read_frames(), DISTINCT_FRAME_COUNT)
        ]

    def format_case_name(self, target_count: int) -> str:
        """Return the key in speed.json, such as "720p, 16 small"."""
        return f"{self.frame_size_name}, {target_count} {self.target_size_name}"

    def write_video(self, path: Path, frame_count: int) -> None:
        with VideoWriter(path, self._frame_rate) as writer:
            for frame_index, image in enumerate(islice(cycle_ping_pong(self.images), frame_count)):
                writer.write(Frame(frame_index, frame_index / self._frame_rate, image))
