"""Times trackers through their Python API, in interleaved rounds, so that background load affects all equally."""

import math
import statistics
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import batched, islice

import msgspec
import numpy as np

from siamfc.benchmarks.playback import cycle_ping_pong
from siamfc.benchmarks.speed.footage import Footage
from siamfc.benchmarks.speed.regions import select_target_boxes
from siamfc.benchmarks.speed.scenes import SpeedScenario
from siamfc.benchmarks.trackers.runtime import configure_tracker_threads, start_tracker
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.geometry.boxes import Box

MIN_ROUND_FRAME_COUNT = 2
# A round's time limit is this many seconds for each requested frame, so that a slow tracker runs fewer frames.
TIME_LIMIT_PER_FRAME = 0.002
# A thread pool spins briefly after its last job, which would slow the next tracker.
THREAD_POOL_IDLE_SECONDS = 0.03
# The round that selects a baseline's thread count.
TUNING_FRAME_COUNT = 30
TUNING_SECONDS = 0.2
# The limits of a round on real footage, whose frames are all decoded before it.
MAX_ROUND_FRAME_COUNT = 100
MAX_ROUND_BYTES = 200_000_000


class ApiTiming(msgspec.Struct):
    frames_per_second: float = msgspec.field(name="fps")
    median_ms: float
    p99_ms: float
    frame_count: int = msgspec.field(name="frames")
    thread_count: int = msgspec.field(name="threads")
    # `frames_per_second` over the fastest baseline's. None if no baseline was timed.
    speedup: float | None = msgspec.field(default=None, name="to_fastest_peer")


class TrackerTimer:
    """One tracker, initialized on `first_image`. Its update on `second_image`, which allocates memory, is not timed."""

    def __init__(self, spec: TrackerSpec, first_image: np.ndarray, second_image: np.ndarray, boxes: list[Box]) -> None:
        self._spec = spec
        configure_tracker_threads(spec)
        self._update_tracker = start_tracker(spec, first_image, boxes)
        self._update_tracker(second_image)

    def measure_frames(self, images: Iterable[np.ndarray], time_limit_seconds: float = math.inf) -> list[float]:
        """Return each frame's duration in seconds. The time limit applies after `MIN_ROUND_FRAME_COUNT` frames."""
        configure_tracker_threads(self._spec)
        time.sleep(THREAD_POOL_IDLE_SECONDS)
        durations = []
        for image in images:
            start_time = time.perf_counter()
            self._update_tracker(image)
            durations.append(time.perf_counter() - start_time)
            if len(durations) >= MIN_ROUND_FRAME_COUNT and sum(durations) >= time_limit_seconds:
                break
        return durations


def tune_baseline_threads(spec: TrackerSpec, images: list[np.ndarray], box: Box) -> TrackerSpec:
    """Return a baseline's `spec` with whichever is faster of one thread and its own count, and any other unchanged."""
    if spec.threads == 1 or not spec.is_baseline:
        return spec

    def measure_median_duration(candidate: TrackerSpec) -> float:
        cycled_images = cycle_ping_pong(images)
        timer = TrackerTimer(candidate, next(cycled_images), next(cycled_images), [box])
        return statistics.median(timer.measure_frames(islice(cycled_images, TUNING_FRAME_COUNT), TUNING_SECONDS))

    return min(replace(spec, threads=1), spec, key=measure_median_duration)


def time_scenario(
    specs: list[TrackerSpec], scenario: SpeedScenario, target_count: int, round_count: int, max_frame_count: int
) -> dict[str, ApiTiming]:
    """Return the timings by tracker name. Each round runs every tracker for up to `max_frame_count` more frames."""
    boxes = [scenario.initial_box] * target_count
    images = {spec: cycle_ping_pong(scenario.images) for spec in specs}
    timers = {spec: TrackerTimer(spec, next(images[spec]), next(images[spec]), boxes) for spec in specs}
    rounds_by_spec: dict[TrackerSpec, list[list[float]]] = {spec: [] for spec in specs}
    time_limit_seconds = max_frame_count * TIME_LIMIT_PER_FRAME
    for _ in range(round_count):
        for spec, timer in timers.items():
            rounds_by_spec[spec].append(timer.measure_frames(islice(images[spec], max_frame_count), time_limit_seconds))
    return {spec.name: summarize_rounds(rounds, spec.threads) for spec, rounds in rounds_by_spec.items()}


def measure_footage(
    specs: list[TrackerSpec], footage: Footage, target_count: int, max_frame_count: int | None
) -> dict[TrackerSpec, list[float]]:
    """Return each tracker's seconds on each frame after the first two, for up to `max_frame_count` frames."""
    images = footage.read_images(range(footage.frame_count))
    first_image = next(images)
    second_image = next(images)
    boxes = select_target_boxes(first_image, footage.boxes, target_count)
    timers = [(spec, TrackerTimer(spec, first_image, second_image, boxes)) for spec in specs]
    durations: dict[TrackerSpec, list[float]] = {spec: [] for spec in specs}
    round_length = min(max(MAX_ROUND_BYTES // first_image.nbytes, 1), MAX_ROUND_FRAME_COUNT)
    for round_images in batched(islice(images, max_frame_count), round_length, strict=False):
        for spec, timer in timers:
            durations[spec] += timer.measure_frames(round_images)
        # A tracker may find the images in the CPU's cache after another, so the order alternates.
        timers.reverse()
    return durations


def summarize_rounds(rounds: list[list[float]], thread_count: int) -> ApiTiming:
    # The median round's rate includes the frames that do extra work, but not a round that other load slowed.
    frames_per_second = statistics.median(len(durations) / sum(durations) for durations in rounds)
    durations_ms = np.concatenate(rounds) * 1000
    median_ms, p99_ms = np.percentile(durations_ms, [50, 99]).tolist()
    return ApiTiming(frames_per_second, median_ms, p99_ms, len(durations_ms), thread_count)
