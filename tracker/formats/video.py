"""The entire video in H.264, with the objects outlined or blurred."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.blurred import CONFIRMATION_ADVICE, FrameBlurrer, format_hidden_spans, format_spans
from siamfc.formats.confirmation import LEAD_FRAME_COUNT
from siamfc.formats.objects import find_true_runs
from siamfc.formats.source_frames import read_frames
from siamfc.video.decoding import Frame
from siamfc.video.prefetch import write_in_background
from siamfc.video.writer import VideoWriter
from siamfc.visualization.drawing import draw_results
from siamfc.visualization.masks import draw_masks

logger = logging.getLogger(__name__)


def write_outlined_video(path: Path, annotations: VideoAnnotations, draws_masks: bool = False) -> None:
    names = {track.id: track.name for track in annotations.tracks}

    def outline_frame(frame: Frame) -> np.ndarray:
        results = annotations.get_results(frame.index)
        if draws_masks:
            draw_masks(frame.image, results)
        draw_results(frame.image, results, names)
        return frame.image

    write_rendered_video(path, annotations, annotations.frame_range, outline_frame)


def write_blurred_video(path: Path, annotations: VideoAnnotations) -> None:
    """Write the video, and log the spans to review."""
    if not annotations.tracks:
        raise InputError("There are no objects, so nothing would be blurred. Add a box first.")
    if any((track.states[annotations.frame_range] == FrameState.UNKNOWN).any() for track in annotations.tracks):
        raise InputError("Some frames are not tracked, and would not be blurred. Track them, or mark them absent.")
    blurrer = FrameBlurrer(annotations.blur_options)
    hidden_masks = _make_hidden_masks(annotations)

    def blur_frame(frame: Frame) -> np.ndarray:
        boxes = [result.box for result in annotations.get_results(frame.index).values()]
        blurrer.blur_frame(frame, boxes, [name for name, mask in hidden_masks.items() if mask[frame.index]])
        return frame.image

    write_rendered_video(path, annotations, annotations.frame_range, blur_frame)
    has_absence = any((track.states == FrameState.ABSENT).any() for track in annotations.tracks)
    # A warning is printed even where logging is not configured, as in a script or a batch's worker.
    level = logging.WARNING if hidden_masks or has_absence else logging.INFO
    logger.log(level, "%s: %s", annotations.source.path.name, describe_blurred_spans(annotations))


def describe_blurred_spans(annotations: VideoAnnotations, advice: str = CONFIRMATION_ADVICE) -> str:
    """List the spans that `blurred` hides entirely, followed by `advice`, and those that an absence leaves sharp."""
    hidden_masks = _make_hidden_masks(annotations)
    hidden_spans = {name: find_true_runs(mask) for name, mask in hidden_masks.items()}
    hidden_frame_count = int(np.any(list(hidden_masks.values()), axis=0).sum())
    lines = [format_hidden_spans(hidden_spans, hidden_frame_count, annotations.frame_count, advice)]
    absence_lines = [
        format_spans(_format_track_name(track), spans)
        for track in annotations.tracks
        if (spans := find_true_runs((track.states == FrameState.ABSENT) & ~track.unconfirmed))
    ]
    if absence_lines:
        lines += ["These frames do not hide the object, because it is marked absent:", *absence_lines]
    return "\n".join(lines)


def _make_hidden_masks(annotations: VideoAnnotations) -> dict[str, np.ndarray]:
    """Return whether each frame is lost or unconfirmed, by the name of each track that has such a frame."""
    return {_format_track_name(track): mask for track in annotations.tracks if (mask := _make_hidden_mask(track)).any()}


def _make_hidden_mask(track: TrackAnnotation) -> np.ndarray:
    """Tracking runs in both directions, so each span grows at both ends, up to a frame that a person has checked."""
    mask = track.unconfirmed | (track.states == FrameState.LOST)
    is_unchecked = (track.states == FrameState.TRACKED) & ~track.reviewed
    for _ in range(LEAD_FRAME_COUNT):
        padded = np.pad(mask, 1)
        mask |= is_unchecked & (padded[:-2] | padded[2:])
    return mask


def _format_track_name(track: TrackAnnotation) -> str:
    return f"{track.name} (id {track.id})"


def write_rendered_video(
    path: Path, annotations: VideoAnnotations, frame_range: range, render: Callable[[Frame], np.ndarray]
) -> None:
    """Encode the image that `render` returns for each frame of `frame_range`, with the source's timing and audio."""
    source = annotations.source
    with (
        VideoWriter(path, source.frame_rate, audio_source=source) as writer,
        write_in_background(writer.write) as submit_frame,
    ):
        for frame in read_frames(source, frame_range):
            submit_frame(replace(frame, image=render(frame)))
            annotations.report_progress(frame.index)
