from fractions import Fraction

import av
import numpy as np
import pytest

from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source
from siamfc.video.timing import FrameClock
from tests.helpers.media import write_video

IMAGES = [np.full((32, 32, 3), 4 * index, np.uint8) for index in range(50)]


def remux_with_timestamps(source_path, path, timestamps_ms):
    """Copy the packets without the declared frame rate, as a browser records them."""
    with av.open(str(source_path)) as source, av.open(str(path), "w") as output:
        template = source.streams.video[0]
        stream = output.add_stream_from_template(template)
        packets = [packet for packet in source.demux() if packet.size]
        for packet, timestamp in zip(packets, timestamps_ms, strict=True):
            packet.time_base = Fraction(1, 1000)
            packet.pts = packet.dts = timestamp
            packet.duration = 0
            packet.stream = stream
            output.mux(packet)
    return path


@pytest.mark.parametrize(
    "timestamps, expected_times",
    [
        ([50, 50, 54, 54, 58], [0, 0, 4, 4, 8]),
        ([None, None, None], [0, 4, 8]),
        ([500, 504, 0, 10], [0, 4, 8, 18]),
        ([0, 8, 4, 12, 20], [0, 8, 12, 16, 20]),
    ],
    ids=["repeated", "missing", "restarted", "decoding order"],
)
def test_frame_clock_follows_the_timestamps(timestamps, expected_times):
    clock = FrameClock(Fraction(1, 100), Fraction(25))
    assert [clock.advance_to(timestamp) * 100 for timestamp in timestamps] == expected_times


def test_repeated_timestamps_keep_the_duration(tmp_path):
    timestamps = [index // 2 * 40 for index in range(len(IMAGES))]
    path = remux_with_timestamps(write_video(tmp_path / "a.webm", IMAGES, "libvpx"), tmp_path / "b.webm", timestamps)
    video = IndexedSource(open_source(path))
    assert [frame.time * 1000 for frame in video.source.read_frames()] == timestamps
    assert video.index.times * 1000 == pytest.approx(timestamps)


def test_undeclared_frame_rate_is_measured(tmp_path):
    timestamps = np.cumsum(np.random.default_rng(0).integers(35, 66, len(IMAGES))).tolist()
    path = write_video(tmp_path / "a.webm", IMAGES, "libvpx", times_ms=timestamps)
    # Replace the DefaultDuration element, which Firefox does not write, with a Void element.
    content = path.read_bytes()
    position = content.index(b"\x23\xe3\x83\x84")
    path.write_bytes(content[:position] + b"\xec\x86" + bytes(6) + content[position + 8 :])
    with av.open(str(path)) as container:
        assert float(container.streams.video[0].guessed_rate) > 240
    assert open_source(path).frame_rate == pytest.approx(20, abs=1)


def test_edit_list_before_a_keyframe_is_not_truncation(tmp_path):
    path = write_video(tmp_path / "a.mp4", IMAGES, encoder_options={"x264-params": "keyint=25:scenecut=0"})
    with av.open(str(path)) as container:
        media_time = round(0.8 / container.streams.video[0].time_base)
    # The edit starts at frame 20 and keeps its duration, so it outlasts the samples.
    content = bytearray(path.read_bytes())
    position = content.rindex(b"elst") + 16
    content[position : position + 4] = media_time.to_bytes(4)
    path.write_bytes(content)
    assert len(list(open_source(path).read_frames())) == len(IMAGES) - 20
