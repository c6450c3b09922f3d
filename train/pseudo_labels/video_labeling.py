"""Labels one video, and writes its tracks as a sequence in GOT-10k's layout."""

import math
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.datasets.sequences import SequenceWriter, format_ground_truth
from siamfc.geometry.boxes import Box
from siamfc.io.atomic import atomic_write
from siamfc.io.images import encode_jpeg
from siamfc.train.pseudo_labels.association import PseudoTrack, TrackAssociator, make_thumbnail
from siamfc.train.pseudo_labels.detectors import Detector
from siamfc.video.sources import VideoFile

# Training crops show an object at about 56 pixels across, so larger frames would only use more memory.
MAX_PIXEL_COUNT = 854 * 480
# The minimum seconds between frames that are tracked, that are searched, and that are searched with no active track.
TRACKING_INTERVAL = Fraction(1, 12)
DETECTION_INTERVAL = Fraction(3, 5)
IDLE_DETECTION_INTERVAL = 2
# A frame is searched only if a pixel of its thumbnail differs from the last searched one's by more than this.
MIN_FRAME_CHANGE = 10
MISSING_BOX = Box(math.nan, math.nan, math.nan, math.nan)


class _LabeledVideo(NamedTuple):
    # The frames that were searched. The tracks' boxes are keyed by index in this list.
    jpeg_frames: list[bytes]
    tracks: list[PseudoTrack]


def label_video(video_path: Path, output_directory: Path, detectors: Sequence[Detector], max_frame_count: int) -> int:
    """Write the video's tracks atomically to a new `output_directory`, and return their number.

    The detectors run on at most `max_frame_count` frames. Raise `InputError` if the video is damaged.
    """
    labeled_video = _find_tracks(video_path, detectors, max_frame_count)
    with atomic_write(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        _write_sequence(temporary_directory, labeled_video)
    return len(labeled_video.tracks)


def _find_tracks(video_path: Path, detectors: Sequence[Detector], max_frame_count: int) -> _LabeledVideo:
    associator = TrackAssociator()
    jpeg_frames: list[bytes] = []
    tracking_time = -math.inf
    detection_time = -math.inf
    searched_thumbnail = None
    with closing(VideoFile(video_path).read_frames()) as frames:
        for frame in frames:
            if frame.time < tracking_time + TRACKING_INTERVAL:
                continue
            image = _limit_resolution(frame.image)
            associator.track_frame(image)
            tracking_time = float(frame.time)

            detection_interval = IDLE_DETECTION_INTERVAL if associator.is_idle else DETECTION_INTERVAL
            if frame.time < detection_time + detection_interval:
                continue
            thumbnail = make_thumbnail(image)
            if searched_thumbnail is not None and cv2.absdiff(searched_thumbnail, thumbnail).max() <= MIN_FRAME_CHANGE:
                continue
            detections = [detection for detector in detectors for detection in detector(image)]
            associator.associate_detections(len(jpeg_frames), image, detections)
            jpeg_frames.append(encode_jpeg(image))
            searched_thumbnail = thumbnail
            detection_time = tracking_time
            if len(jpeg_frames) == max_frame_count:
                break
    return _LabeledVideo(jpeg_frames, associator.get_usable_tracks())


def _limit_resolution(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    scale = math.sqrt(MAX_PIXEL_COUNT / (height * width))
    if scale >= 1:
        return image
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _write_sequence(directory: Path, labeled_video: _LabeledVideo) -> None:
    """Write the frames that have a box, and a ground-truth file for each track."""
    frame_indices = sorted({frame_index for track in labeled_video.tracks for frame_index in track.boxes})
    writer = SequenceWriter(directory, "got10k", len(frame_indices))
    for output_index, frame_index in enumerate(frame_indices):
        writer.write_frame(output_index, labeled_video.jpeg_frames[frame_index])
    for target_number, track in enumerate(labeled_video.tracks, 1):
        boxes = np.array([track.boxes.get(frame_index, MISSING_BOX) for frame_index in frame_indices])
        writer.write_ground_truth(format_ground_truth(boxes, decimals=1), target_number)
