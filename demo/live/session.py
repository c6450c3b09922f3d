"""The state that the live window and the JSON output share."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from siamfc.demo.live.json_output import JsonLineWriter
from siamfc.formats.blurred import FrameBlurrer
from siamfc.formats.confirmation import ConfirmationMonitor
from siamfc.geometry.boxes import Box
from siamfc.geometry.validation import validate_box
from siamfc.pipeline.box_tracking import make_initial_result
from siamfc.pipeline.frames import TargetDescription
from siamfc.pipeline.result_writer import NAME_COLUMNS, ResultWriter
from siamfc.results import Results
from siamfc.segmentation import get_default_segmenter
from siamfc.system.console import format_written_paths
from siamfc.tracking.tracker import MultiTracker
from siamfc.video.live_sources import LiveSource, TimestampedFrame
from siamfc.visualization.blurring import BlurOptions

logger = logging.getLogger(__name__)

# The longest wait for a frame between checks for input events and signals.
POLL_INTERVAL_SECONDS = 0.01
# Takes the place of a target's name among the spans to review.
NO_TARGET_NAME = "no target"
CONFIRMATION_ADVICE = (
    "The recording cannot be restored. To confirm the targets during one, pause with Space, and press Enter if the "
    "boxes are correct. Otherwise click the wrong box and drag a new one."
)


class LiveSession:
    """The current frame, the targets' results on it, and the recording."""

    def __init__(
        self,
        source: LiveSource,
        tracker: MultiTracker,
        first_frame: TimestampedFrame,
        blur: BlurOptions | None,
        json_writer: JsonLineWriter | None = None,
    ) -> None:
        self.source = source
        self.tracker = tracker
        self.current = first_frame
        # Whether the targets are blurred, in the window and in recordings.
        self.is_blurring = blur is not None
        self.blur_options = blur or BlurOptions()
        # Whether the masks are drawn, in the window and in recordings. Blurring overrides it.
        self.draws_masks = False
        # It also runs while nothing is blurred, because blurring may start after a loss.
        self.monitor = ConfirmationMonitor(tracker.model)
        # Replaced and never modified, because the recorder's thread may still read the previous dict.
        self.results: Results = {}
        self.descriptions: dict[int, TargetDescription] = {}
        self._json_writer = json_writer
        self._recorder: ResultWriter | None = None
        # None unless a video is recorded.
        self._blurrer: FrameBlurrer | None = None

    @property
    def is_recording(self) -> bool:
        return self._recorder is not None

    @property
    def is_frame_hidden(self) -> bool:
        """Whether a recording hides the entire current frame."""
        return self.is_blurring and bool(self._get_unconfirmed_names())

    def add_target(self, box: Iterable[float], description: TargetDescription | None = None) -> None:
        image = self.current.frame.image
        valid_box = validate_box(box, image.shape)
        target_id = self.tracker.add(image, valid_box)
        if description:
            self.descriptions[target_id] = description
        self._set_results(self.results | {target_id: make_initial_result(valid_box)})

    def set_proposed_box(self, box: Box, target_id: int | None = None) -> None:
        """Add a target, or restart one, from a box of the segmenter's. While blurring, a person must confirm it."""
        target_id = self.tracker.add(self.current.frame.image, box, target_id)
        self._set_results(self.results | {target_id: make_initial_result(box)})
        if self.is_blurring:
            self.monitor.unconfirmed_ids.add(target_id)

    def snap_newest_target(self) -> None:
        """Fit the box of the last target that was added to its object, unless that target is lost."""
        target_id = max(self.results, default=None)
        if target_id is None or self.results[target_id].lost:
            return
        segment = get_default_segmenter().snap_box(self.current.frame.image, self.results[target_id].box)
        if not segment.is_empty:
            self.set_proposed_box(segment.box, target_id)

    def remove_target(self, target_id: int) -> None:
        self.tracker.remove(target_id)
        self._set_results({other_id: result for other_id, result in self.results.items() if other_id != target_id})

    def track_latest_frame(self) -> bool:
        """Track the source's latest frame. Return False if none arrives within `POLL_INTERVAL_SECONDS`."""
        latest = self.source.read_latest_frame(POLL_INTERVAL_SECONDS)
        if latest is None:
            return False
        self._set_results(self.tracker.update(latest.frame.image))
        self.current = latest
        self.write_json_line()
        return True

    def write_json_line(self) -> None:
        if self._json_writer:
            self._json_writer.write_frame(self.current, self.results, self.descriptions)

    def start_recording(self, rows_path: Path | None, video_path: Path | None, rows_format: str = "csv") -> None:
        self._recorder = ResultWriter(
            rows_path,
            video_path,
            self.source.frame_rate,
            as_json=rows_format == "jsonl",
            description_columns=NAME_COLUMNS if self.descriptions else (),
        )
        self._blurrer = FrameBlurrer(self.blur_options) if video_path else None
        self.record_frame()

    def record_frame(self) -> None:
        """Append the current frame to the recording, if there is one."""
        if self._recorder is None:
            return
        frame = replace(self.current.frame, image=self.current.frame.image.copy())
        if self.is_blurring and self._blurrer:
            boxes = [result.box for result in self.results.values()]
            self._blurrer.blur_frame(frame, boxes, self._get_unconfirmed_names())
        self._recorder.draws_boxes = not self.is_blurring
        self._recorder.draws_masks = self.draws_masks
        self._recorder.write_frame(frame, self.results, self.descriptions)

    def stop_recording(self) -> None:
        recorder = self._recorder
        self._recorder = None
        if recorder:
            recorder.close()
            logger.info("%s", format_written_paths(*recorder.paths).strip())
            if self._blurrer and self._blurrer.frame_count:
                logger.info("%s", self._blurrer.format_review(CONFIRMATION_ADVICE))

    def _set_results(self, results: Results) -> None:
        self.results = results
        self.monitor.update(results)

    def _get_unconfirmed_names(self) -> list[str]:
        """Before a box exists, the object to hide could be anywhere."""
        return self.monitor.unconfirmed_names if self.results else [NO_TARGET_NAME]
