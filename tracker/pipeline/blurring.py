"""Blurs frames as they are tracked."""

from collections import deque
from collections.abc import Iterable, Iterator

from siamfc.errors import InputError
from siamfc.formats.blurred import FrameBlurrer
from siamfc.formats.confirmation import LEAD_FRAME_COUNT, ConfirmationMonitor
from siamfc.pipeline.frames import TrackedFrame
from siamfc.video.decoding import load_frame


def blur_tracked_frames(
    tracked_frames: Iterable[TrackedFrame], blurrer: FrameBlurrer, monitor: ConfirmationMonitor
) -> Iterator[TrackedFrame]:
    """Yield each frame, blurred in place, once the `LEAD_FRAME_COUNT` frames after it have been tracked.

    If a frame cannot be read, those before it are yielded before the error is raised.
    """
    delayed_frames: deque[TrackedFrame] = deque()

    def release_frames(kept_count: int) -> Iterator[TrackedFrame]:
        while len(delayed_frames) > kept_count:
            tracked_frame = delayed_frames.popleft()
            boxes = [result.box for result in tracked_frame.results.values()]
            blurrer.blur_frame(load_frame(tracked_frame.frame), boxes, monitor.unconfirmed_names)
            yield tracked_frame

    try:
        for tracked_frame in tracked_frames:
            monitor.update(tracked_frame.results)
            delayed_frames.append(tracked_frame)
            yield from release_frames(LEAD_FRAME_COUNT)
    except InputError:
        yield from release_frames(0)
        raise
    yield from release_frames(0)
