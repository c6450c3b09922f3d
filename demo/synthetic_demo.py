"""`siamfc demo`: tracks the synthetic video, displays it, and reports the IoU with its ground truth."""

import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from siamfc.datasets.synthetic import SyntheticVideo
from siamfc.demo.keys import QUIT_KEYS
from siamfc.geometry.boxes import compute_iou
from siamfc.io.paths import check_output_files
from siamfc.pipeline.frames import InitialBox
from siamfc.pipeline.jobs import create_job
from siamfc.pipeline.result_writer import ResultWriter
from siamfc.results import Results
from siamfc.system.console import show_progress
from siamfc.system.interrupts import defer_interrupt
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.decoding import Frame, load_frame
from siamfc.video.writer import check_video_path
from siamfc.visualization.drawing import draw_results
from siamfc.visualization.window import Window, get_window_unavailable_reason

logger = logging.getLogger(__name__)


def run_demo(tracker: MultiTracker, video_path: Path, seed: int, show_window: bool) -> None:
    """Track the video that `seed` renders, and write it to `video_path` with the box drawn."""
    check_video_path(video_path)
    check_output_files([video_path], [])
    source = SyntheticVideo(seed)
    ious = []
    with ExitStack() as exit_stack:
        interrupted = exit_stack.enter_context(defer_interrupt())
        window = None
        if show_window and not get_window_unavailable_reason():
            window = exit_stack.enter_context(Window("siamfc demo"))
        writer = exit_stack.enter_context(ResultWriter(None, video_path, source.frame_rate))
        update_progress = exit_stack.enter_context(show_progress("Tracking", source.estimated_frame_count))
        job = create_job(source, [InitialBox(source.get_ground_truth(0))])
        tracked_frames = exit_stack.enter_context(closing(job.track_frames(tracker)))

        start_time = time.perf_counter()
        for frame, results, descriptions in tracked_frames:
            [result] = results.values()
            ious.append(compute_iou(result.box, source.get_ground_truth(frame.index)))
            if window and _display_frame(window, load_frame(frame), results, start_time) in QUIT_KEYS:
                interrupted.set()
            writer.write_frame(frame, results, descriptions)
            update_progress(frame.index + 1)
            if interrupted.is_set():
                break

    logger.info(
        "Tracked the orange fish for %d frames. Mean IoU with the ground truth: %.2f.", len(ious), np.mean(ious)
    )
    logger.info("Wrote %s", video_path.absolute())
    logger.info("Next, on a video of your own: siamfc track VIDEO --box X,Y,W,H --video tracked.mp4")


def _display_frame(window: Window, frame: Frame, results: Results, start_time: float) -> int:
    """Display the frame until its time after `start_time`, and return the code of any key that was pressed."""
    view = window.make_view(frame.image)
    draw_results(view, window.scale_results(results))
    remaining_seconds = start_time + frame.time - time.perf_counter()
    return window.show_view(view, round(remaining_seconds * 1000))
