"""Makes the videos on which whole commands are timed, from real footage."""

import math
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av

from siamfc.benchmarks.playback import cycle_ping_pong
from siamfc.benchmarks.speed.footage import Footage
from siamfc.geometry.boxes import Box
from siamfc.video.decoding import resize_to

FRAME_RATE = 30
# Only one cycle is encoded, and its packets are repeated, because encoding is much slower than decoding.
MAX_CYCLE_FRAME_COUNT = 600
# High profile, with CABAC, B-frames and deblocking, as cameras record it. `VideoWriter`'s preset has none of them.
ENCODER_OPTIONS = {"preset": "veryfast", "crf": "23"}


class LoopedVideo(NamedTuple):
    footage_name: str
    frame_count: int
    initial_box: Box


def write_looped_video(path: Path, all_footage: list[Footage], size: tuple[int, int], seconds: int) -> LoopedVideo:
    """Play forward and backward the longest of the sequences that are nearest to `size`, which is width and height."""
    footage = min(all_footage, key=lambda each: (_compute_size_distance(each.size, size), -each.frame_count))
    frame_count = seconds * FRAME_RATE
    cycle_count = math.ceil(frame_count / MAX_CYCLE_FRAME_COUNT)
    cycle_length = frame_count // cycle_count
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, dict(ENCODER_OPTIONS), width=size[0], height=size[1])
        stream.cctx.thread_type = "FRAME"
        packets = []
        for index, image in enumerate(footage.read_images(list_cycle_offsets(footage.frame_count, cycle_length))):
            video_frame = av.VideoFrame.from_ndarray(resize_to(image, size), "bgr24")
            video_frame.pts = index
            packets += stream.encode(video_frame)
        packets += stream.encode(None)
        for cycle_index in range(cycle_count):
            for packet in packets:
                container.mux(_copy_packet(packet, stream, delay=cycle_index * cycle_length))

    x_scale = size[0] / footage.size[0]
    y_scale = size[1] / footage.size[1]
    x, y, w, h = footage.boxes[0]
    return LoopedVideo(
        footage.name, cycle_count * cycle_length, Box(x * x_scale, y * y_scale, w * x_scale, h * y_scale)
    )


def list_cycle_offsets(frame_count: int, cycle_length: int) -> list[int]:
    """Return `cycle_length` offsets below `frame_count`, from 0. Neighbors differ by at most 1, the two ends too."""
    outward_offsets = list(islice(cycle_ping_pong(list(range(frame_count))), cycle_length))
    return [outward_offsets[min(index, cycle_length - index)] for index in range(cycle_length)]


def _compute_size_distance(first: tuple[int, int], second: tuple[int, int]) -> float:
    return abs(math.log(first[0] / second[0])) + abs(math.log(first[1] / second[1]))


def _copy_packet(packet: av.Packet, stream: av.VideoStream, delay: int) -> av.Packet:
    """Return a copy that is `delay` frames later."""
    assert packet.pts is not None and packet.dts is not None
    copy: av.Packet = av.Packet(bytes(packet))
    copy.stream = stream
    copy.time_base = Fraction(1, FRAME_RATE)
    copy.pts = packet.pts + delay
    copy.dts = packet.dts + delay
    copy.duration = 1
    copy.is_keyframe = packet.is_keyframe
    return copy
