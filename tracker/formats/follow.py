"""A video of fixed size that follows one object, as a camera operator would."""

import logging
from pathlib import Path

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.video import write_rendered_video
from siamfc.geometry.smoothing import smooth_series
from siamfc.video.decoding import Frame

logger = logging.getLogger(__name__)

# The default crop is this many times the object's size, at this percentile of its sizes.
DEFAULT_SIZE_RATIO = 2.5
SIZE_PERCENTILE = 90
MIN_DEFAULT_SIDE = 128
# The window of each smoothing pass, as a fraction of `FollowOptions.smoothing`. The path is limited before each pass,
# and the shorter windows round the corners that the limits leave.
WINDOW_FRACTIONS = (1, 0.5, 0.25)
# A linear fit does not overshoot where the object stops.
SMOOTHING_DEGREE = 1


def write_follow_video(path: Path, annotations: VideoAnnotations) -> None:
    """Write the frames from the object's first box to its last."""
    options = annotations.follow_options
    options.check_frame_size(annotations.width, annotations.height)
    track = _select_track(annotations)
    selected_frames = annotations.frame_range
    boxed_indices = selected_frames.start + np.flatnonzero(track.states[selected_frames] >= FrameState.LOST)
    frame_range = range(boxed_indices[0], boxed_indices[-1] + 1)
    frame_size = np.array([annotations.width, annotations.height])
    crop_size = options.size or _choose_crop_size(track, frame_size)
    centers = plan_crop_centers(
        annotations.times[frame_range],
        track.boxes[frame_range],
        track.visible[frame_range],
        np.array(crop_size),
        frame_size,
        options.smoothing,
    )

    def crop_frame(frame: Frame) -> np.ndarray:
        x, y = centers[frame_range.index(frame.index)].tolist()
        # OpenCV's integer coordinates are the centers of pixels.
        return cv2.getRectSubPix(frame.image, crop_size, (x - 0.5, y - 0.5))

    write_rendered_video(path, annotations, frame_range, crop_frame)


def plan_crop_centers(
    times: np.ndarray,
    boxes: np.ndarray,
    visible: np.ndarray,
    crop_size: np.ndarray,
    frame_size: np.ndarray,
    smoothing: float,
) -> np.ndarray:
    """Return a smooth path for the crop's center that keeps the crop in the frame, and as far as it can the box in it.

    The boxes of the frames that are not `visible` are interpolated.
    """
    filled_boxes = np.column_stack([np.interp(times, times[visible], column) for column in boxes[visible].T])
    box_sizes: np.ndarray = filled_boxes[:, 2:]
    box_centers = filled_boxes[:, :2] + box_sizes / 2
    margins = crop_size - box_sizes
    max_offsets = np.maximum(margins, 0) / 2
    # A box that is larger than the crop would otherwise pass on all of its jitter.
    max_offsets = np.maximum(max_offsets, crop_size / 4)
    frame_limits = (crop_size / 2, frame_size - crop_size / 2)
    centers = box_centers
    for fraction in WINDOW_FRACTIONS:
        centers = centers.clip(box_centers - max_offsets, box_centers + max_offsets).clip(*frame_limits)
        centers = smooth_series(times, centers, smoothing * fraction, SMOOTHING_DEGREE)
    return centers.clip(*frame_limits)


def _select_track(annotations: VideoAnnotations) -> TrackAnnotation:
    tracks = {track.id: track for track in annotations.tracks if track.visible[annotations.frame_range].any()}
    if not tracks:
        raise InputError("No object is visible, so there is nothing to follow.")
    object_id = annotations.follow_options.object_id
    if object_id is None:
        object_id = min(tracks)
        if len(tracks) > 1:
            logger.info("Following %s (id %d). --follow-id selects another.", tracks[object_id].name, object_id)
    annotations.follow_options.check_object_id(tracks)
    return tracks[object_id]


def _choose_crop_size(track: TrackAnnotation, frame_size: np.ndarray) -> tuple[int, int]:
    """Return even sides in the frame's aspect ratio."""
    object_size = np.percentile(track.boxes[track.visible, 2:], SIZE_PERCENTILE, axis=0)
    fraction = max(DEFAULT_SIZE_RATIO * (object_size / frame_size).max(), MIN_DEFAULT_SIDE / frame_size.min())
    width, height = np.maximum(min(fraction, 1) * frame_size // 2 * 2, 2).astype(int).tolist()
    return width, height
