"""Frame rates, and frame times that follow the container's clock."""

from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer

DEFAULT_FRAME_RATE = Fraction(30)
# If a file declares no rate, as a browser's recording does not, FFmpeg may report the inverse of its time base.
MAX_TRUSTED_FRAME_RATE = 240
MEASURED_PACKET_COUNT = 120
MAX_RATE_DENOMINATOR = 100
# A timestamp that decreases by more than these seconds starts a new clock, as in concatenated recordings.
DISCONTINUITY_SECONDS = 1
# A clock has stopped if one timestamp repeats more often than this.
MAX_REPEAT_COUNT = 16


def get_frame_rate(stream: av.VideoStream) -> Fraction:
    """Return the declared rate if it is plausible, or else the default."""
    return _get_trusted_rate(stream) or DEFAULT_FRAME_RATE


def measure_frame_rate(container: InputContainer, stream: av.VideoStream) -> Fraction:
    """Return the declared rate if it is plausible, or else that of the first packets, which this consumes."""
    if rate := _get_trusted_rate(stream):
        return rate
    try:
        packets = islice(container.demux(stream), MEASURED_PACKET_COUNT)
        times = sorted({packet.pts * packet.time_base for packet in packets if packet.pts is not None})
    except av.FFmpegError:
        return DEFAULT_FRAME_RATE
    if len(times) <= 1:
        return DEFAULT_FRAME_RATE
    if len(times) > MEASURED_PACKET_COUNT // 2:
        # Reordered frames leave gaps among the last timestamps.
        del times[-MAX_REPEAT_COUNT:]
    measured_rate = Fraction(len(times) - 1) / (times[-1] - times[0])
    return measured_rate.limit_denominator(MAX_RATE_DENOMINATOR) or DEFAULT_FRAME_RATE


def get_time_base(stream: av.VideoStream) -> Fraction:
    """Return the seconds in one timestamp unit, or 0 if the stream declares none."""
    return Fraction(stream.time_base.num, stream.time_base.den) if stream.time_base else Fraction(0)


def _get_trusted_rate(stream: av.VideoStream) -> Fraction | None:
    rate = stream.guessed_rate
    return Fraction(rate.num, rate.den) if rate and rate.num <= MAX_TRUSTED_FRAME_RATE * rate.den else None


class FrameClock:
    """Converts successive frames' timestamps to non-decreasing seconds after the first frame."""

    def __init__(self, time_base: Fraction, frame_rate: Fraction) -> None:
        self._time_base = time_base
        self._frame_duration = 1 / frame_rate
        self._time = -self._frame_duration
        # The container's time that corresponds to time 0.
        self._origin: Fraction | None = None
        self._previous_container_time = Fraction(0)
        self._repeat_count = 0

    def advance_to(self, timestamp: int | None) -> Fraction:
        """Return the time of the next frame, whose `timestamp` is in the stream's time base."""
        extrapolated_time = self._time + self._frame_duration
        if timestamp is None or not self._time_base:
            self._time = extrapolated_time
            return self._time
        container_time = timestamp * self._time_base
        step = container_time - self._previous_container_time
        self._previous_container_time = container_time
        self._repeat_count = self._repeat_count + 1 if step == 0 else 0
        if self._origin is None or step < -DISCONTINUITY_SECONDS or self._repeat_count > MAX_REPEAT_COUNT:
            self._origin = container_time - extrapolated_time
        time = container_time - self._origin
        if time > self._time:
            self._time = time
        elif step and extrapolated_time - time < DISCONTINUITY_SECONDS:
            # Some files have their timestamps in decoding order.
            self._time = extrapolated_time
        return self._time
