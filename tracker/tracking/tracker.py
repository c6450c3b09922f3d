"""The public trackers."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, cast, get_args

import numpy as np

from siamfc.detections import Detections, build_detections, parse_detections
from siamfc.errors import InputError
from siamfc.geometry.validation import ImageLike, validate_box, validate_frame
from siamfc.inference.engine import Model
from siamfc.inference.loader import load_model
from siamfc.inference.verifier_graphs import Verifier
from siamfc.models.registry import ARCHITECTURES, BUNDLED_TRACKERS, BUNDLED_VERIFIER
from siamfc.results import Result
from siamfc.segmentation import get_default_segmenter
from siamfc.tracking.assignment import Assignment
from siamfc.tracking.detection_linking import DetectionLinker, DetectionOptions
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.schedule import SearchSchedule
from siamfc.tracking.step import step_tracks
from siamfc.tracking.track import Track
from siamfc.tracking.verified_track import VerifiedTrack, select_verified_tracks
from siamfc.video.lazy_image import LazyImage

MAX_TARGET_COUNT = 1000

type OnLost = Literal["search", "stop"]
ON_LOST_CHOICES = get_args(OnLost.__value__)


class MultiTracker:
    """Tracks any number of objects, which may be added and removed between frames.

    Frames are `uint8` arrays: BGR, BGRA or gray. Boxes are x, y, w, h in pixels counted from 0. An instance is not
    thread-safe, but instances with the same arguments share one loaded model, across threads too.

    Args:
        model: A bundled tracker's name, the path of a weights file, or another tracker's `model` attribute.
        threads: The number of threads for the network on a CPU. The default is the number of cores, up to 4.
        device: "cpu" for ONNX Runtime, or "cuda" or "cuda:N" for PyTorch, which requires the `train` extra.
        scales: 3 or 5 selects the SiamFC paper's exact procedure for an `alexnet` model, without re-detection.
        recover: Whether to verify a target's identity and search for it when it is lost. If false, its box follows
            the best local match.
        on_lost: "search" looks for a lost target until it is found. "stop" ends its track: it stays lost.
        verifier: The path of a weights file from the `verifier` recipe, to use instead of the bundled one.
        every_frame: Whether to run the network on every frame. By default, `mobile` follows a confident, unchanged
            target by correlation for a few frames at a time, and lost targets share a few searches a frame.

    Raises:
        InputError: If the model is missing, damaged or not a tracker, or if an option is invalid.
    """

    def __init__(
        self,
        model: str | Path | Model = "mobile",
        threads: int | None = None,
        device: str = "cpu",
        scales: int | None = None,
        recover: bool = True,
        on_lost: OnLost = "search",
        verifier: str | Path = BUNDLED_VERIFIER,
        every_frame: bool = False,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model, threads, device)
        localizer_factory = ARCHITECTURES[self.model.settings.architecture].localizer
        if localizer_factory is None:
            raise InputError(
                f"The model is a re-identification model and cannot track. Expected {', '.join(BUNDLED_TRACKERS)} "
                "or a tracker's weights."
            )
        build_localizer = resolve_name(localizer_factory)
        self._localizer: Localizer[Any, Any] = build_localizer(self.model.settings, self.model.engine, scales)
        if on_lost not in ON_LOST_CHOICES:
            raise InputError(f"on_lost must be {' or '.join(map(repr, ON_LOST_CHOICES))}, not {on_lost!r}.")
        self._stops_on_loss = on_lost == "stop"
        self._every_frame = every_frame
        self._verifier = None
        if recover and self._localizer.supports_redetection:
            # Its crops are too small to gain from threads or from a GPU.
            self._verifier = Verifier(load_model(verifier, threads=1))
        self._assignment = Assignment(self._localizer)
        self._tracks: dict[int, Track] = {}
        # Each target's last frame, for `get_mask`. A copy would cost more than tracking the frame.
        self._frames: dict[int, np.ndarray] = {}
        self._id_counter = itertools.count()
        self._detection_linker = DetectionLinker()
        self._detections_type: type = Detections

    @property
    def ids(self) -> list[int]:
        """The ids of the current targets, in the order in which they were added."""
        return list(self._tracks)

    def add(self, frame: ImageLike, box: Iterable[float], id: int | None = None) -> int:
        """Start tracking an object.

        Args:
            frame: A frame that shows the object.
            box: The object's x, y, w and h in `frame`.
            id: A target to restart from this box and its appearance, instead of adding one.

        Returns:
            The target's id. Ids count from 0 and are never reused.

        Raises:
            InputError: If the frame, the box or `id` is invalid, or if there are already 1,000 targets.
        """
        frame = validate_frame(frame)
        if id is None and len(self._tracks) >= MAX_TARGET_COUNT:
            raise InputError(f"The limit is {MAX_TARGET_COUNT} targets at a time.")
        box = validate_box(box, frame.shape)
        uses_motion_steps = self._localizer.supports_motion_steps and not self._every_frame
        schedule = SearchSchedule(uses_motion_steps, phase=len(self._tracks) if id is None else 0)
        if self._verifier:
            track: Track = VerifiedTrack(self._localizer, schedule, frame, box, self._verifier, self._every_frame)
        else:
            track = Track(self._localizer, schedule, frame, box)
        if id is not None:
            self.remove(id)
        self._place_track(track)
        target_id = next(self._id_counter) if id is None else id
        self._tracks[target_id] = track
        self._frames[target_id] = frame
        return target_id

    def remove(self, id: int) -> None:
        """Stop tracking a target.

        Args:
            id: The target's id.

        Raises:
            InputError: If there is no such target.
        """
        track = self._get_track(id)
        del self._tracks[id]
        del self._frames[id]
        if isinstance(track, VerifiedTrack):
            self._assignment.remove_track(track)

    def move(self, id: int, box: Iterable[float]) -> None:
        """Set a target's location, and keep its templates. A lost target is tracked again from there.

        Args:
            id: The target's id.
            box: The object's x, y, w and h, in a frame of the size that the target was last tracked in.

        Raises:
            InputError: If there is no such target, or if the box is invalid.
        """
        track = self._get_track(id)
        track.move(validate_box(box, track.frame_shape))
        self._place_track(track)

    def update(
        self, frame: ImageLike | LazyImage, ids: Iterable[int] | None = None, occupied: Iterable[Iterable[float]] = ()
    ) -> dict[int, Result]:
        """Locate targets in the next frame.

        Args:
            frame: The next frame.
            ids: The targets to update. The default is all of them. They are assigned together: no two share an object.
            occupied: The boxes of other objects in `frame`, which a lost target may not take.

        Returns:
            Each updated target's result, by id.

        Raises:
            InputError: If the frame is invalid, or if one of `ids` is not a target.
        """
        # The loop reads a frame only by slicing it, which is all that a `LazyImage` supports.
        frame = cast(np.ndarray, frame) if isinstance(frame, LazyImage) else validate_frame(frame)
        tracks = self._tracks if ids is None else {target_id: self._get_track(target_id) for target_id in ids}
        occupied_boxes = [validate_box(box, frame.shape) for box in occupied]
        active_tracks = [track for track in tracks.values() if not (self._stops_on_loss and track.is_lost)]
        step_tracks(self._localizer, frame, active_tracks, occupied_boxes, self._assignment, not self._every_frame)
        self._frames.update(dict.fromkeys(tracks, frame))
        return {target_id: track.result for target_id, track in tracks.items()}

    def update_with_detections(
        self, frame: ImageLike, detections: Any = None, options: DetectionOptions | None = None
    ) -> Any:
        """Locate the targets in the next frame, and let a detector start, correct and end them.

        Call this instead of `update` on every frame, whether or not the detector ran on it.

        Args:
            frame: The next frame.
            detections: `supervision.Detections`, or rows of x1, y1, x2 and y2, optionally followed by a confidence and
                a class id. None means that the detector did not run, and no rows that it found nothing.
            options: When detections start and end tracks.

        Returns:
            The targets that are not lost, with their ids as `tracker_id`. The type is `supervision.Detections` once an
            instance of that has been passed, and `siamfc.Detections` until then.

        Raises:
            InputError: If the frame or the detections are invalid, or if there would be over 1,000 targets.
        """
        parsed_detections = None if detections is None else parse_detections(detections)
        if hasattr(detections, "tracker_id"):
            self._detections_type = type(detections)
        linker = self._detection_linker
        results = linker.update(self, validate_frame(frame), parsed_detections, options or DetectionOptions())
        visible_targets = {
            target_id: replace(linker.links[target_id].detection, box=result.box)
            for target_id, result in results.items()
            if not result.lost
        }
        return build_detections(visible_targets, self._detections_type)

    def score_map(self, id: int) -> np.ndarray | None:
        """Return the network's response over the search region of a target's last result.

        Args:
            id: The target's id.

        Returns:
            A two-dimensional array, which need not be square, or None before the target's first update.

        Raises:
            InputError: If there is no such target.
        """
        candidate = self._get_track(id).last_candidate
        return candidate.score_map if candidate else None

    def get_mask(self, id: int) -> np.ndarray:
        """Compute a target's segmentation mask in the last frame that it was added or updated in.

        The tracker does not copy that frame, so call this before drawing on it.

        Args:
            id: The target's id.

        Returns:
            A boolean array of that frame's height and width. It is all false if the target was lost.

        Raises:
            InputError: If there is no such target.
        """
        track = self._get_track(id)
        if track.is_lost or self._localizer.supports_masks:
            return track.compute_mask()
        [segment] = get_default_segmenter().segment_boxes(self._frames[id], [track.result.box])
        return segment.to_mask()

    def _place_track(self, track: Track) -> None:
        if isinstance(track, VerifiedTrack):
            self._assignment.place_track(track, select_verified_tracks(self._tracks.values()))

    def _get_track(self, target_id: int) -> Track:
        if target_id not in self._tracks:
            raise InputError(f"There is no target {target_id!r}.")
        return self._tracks[target_id]


class Tracker:
    """Tracks one object.

    Args:
        model: A bundled tracker's name, the path of a weights file, or another tracker's `model` attribute.
        threads: The number of threads for the network on a CPU. The default is the number of cores, up to 4.
        device: "cpu" for ONNX Runtime, or "cuda" or "cuda:N" for PyTorch, which requires the `train` extra.
        scales: 3 or 5 selects the SiamFC paper's exact procedure for an `alexnet` model, without re-detection.
        recover: Whether to verify a target's identity and search for it when it is lost. If false, its box follows
            the best local match.
        on_lost: "search" looks for a lost target until it is found. "stop" ends its track: it stays lost.
        verifier: The path of a weights file from the `verifier` recipe, to use instead of the bundled one.
        every_frame: Whether to run the network on every frame. By default, `mobile` follows a confident, unchanged
            target by correlation for a few frames at a time.

    Raises:
        InputError: If the model is missing, damaged or not a tracker, or if an option is invalid.
    """

    def __init__(
        self,
        model: str | Path | Model = "mobile",
        threads: int | None = None,
        device: str = "cpu",
        scales: int | None = None,
        recover: bool = True,
        on_lost: OnLost = "search",
        verifier: str | Path = BUNDLED_VERIFIER,
        every_frame: bool = False,
    ) -> None:
        self._tracker = MultiTracker(model, threads, device, scales, recover, on_lost, verifier, every_frame)
        self.model = self._tracker.model
        self._target_id: int | None = None

    def init(self, frame: ImageLike, box: Iterable[float]) -> None:
        """Start tracking an object, and discard any previous one.

        Args:
            frame: A `uint8` array that shows the object: BGR, BGRA or gray.
            box: The object's x, y, w and h in `frame`, in pixels counted from 0.

        Raises:
            InputError: If the frame or the box is invalid. The previous target is then kept.
        """
        self._target_id = self._tracker.add(frame, box, self._target_id)

    def update(self, frame: ImageLike) -> Result:
        """Locate the object in the next frame.

        Args:
            frame: A `uint8` array: BGR, BGRA or gray.

        Returns:
            The box, the score and whether the target is lost.

        Raises:
            InputError: If the frame is invalid, or if `init` has not been called.
        """
        if self._target_id is None:
            raise InputError("Call init(frame, box) before update(frame).")
        return self._tracker.update(frame)[self._target_id]

    def get_mask(self) -> np.ndarray:
        """Compute the object's segmentation mask in the last frame that was passed to `init` or `update`.

        The tracker does not copy that frame, so call this before drawing on it.

        Returns:
            A boolean array of that frame's height and width. It is all false if the target was lost.

        Raises:
            InputError: If `init` has not been called.
        """
        if self._target_id is None:
            raise InputError("Call init(frame, box) before get_mask().")
        return self._tracker.get_mask(self._target_id)
