import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from siamfc.video.decoding import Frame
from siamfc.video.sources import open_source
from siamfc.video.writer import VideoWriter
from tests.helpers.media import write_video

FRAME_RATE = Fraction(25)
FRAME_COUNT = 100
TIMES = [index / FRAME_RATE for index in range(FRAME_COUNT)]
IMAGES = np.random.default_rng(0).integers(0, 256, (FRAME_COUNT, 48, 64, 3), np.uint8)
TONE_START_SECONDS = 0.5
MAX_LOST_SECONDS = 1.5
FILENAMES = ["out.mp4", "out.mov", "out.mkv"]
# Copies a video once for each limit on the file's size.
FULL_DISK_SCRIPT = """
import resource, sys
from pathlib import Path
from siamfc.errors import OutputError
from siamfc.video.sources import open_source
from siamfc.video.writer import VideoWriter

source = open_source(Path(sys.argv[1]))
for path in map(Path, sys.argv[2:]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(path.stem), resource.RLIM_INFINITY))
    try:
        with VideoWriter(path, source.frame_rate, source) as writer:
            for frame in source.read_frames():
                writer.write(frame)
    except OutputError:
        print(path)
"""
PLAY_SCRIPT = """async () => {
    const video = document.querySelector("video");
    video.muted = true;
    video.playbackRate = 16;
    await video.play();
    while (!video.ended && !video.error) await new Promise((resolve) => setTimeout(resolve, 10));
    return video.currentTime;
}"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return open_source(write_video(tmp_path_factory.mktemp("source") / "tone.mp4", IMAGES, audio_codec="aac"))


def write_frames(path, times, audio_source):
    """Write the video. Return the path of a copy from before it was closed, which is what a kill leaves."""
    with VideoWriter(path, FRAME_RATE, audio_source) as writer:
        for index, time in enumerate(times):
            writer.write(Frame(index, time, IMAGES[index]))
        return path.copy(path.with_stem("killed"))


def read_frame_times(path):
    """Return the times of the frames before the first invalid packet."""
    times = []
    with av.open(path) as container:
        try:
            for video_frame in container.decode(video=0):
                times.append(video_frame.time)
        except av.InvalidDataError:
            pass
    return np.array(times)


def find_tone_start(path):
    """Return the seconds from the first video frame to the tone."""
    with av.open(path) as container:
        for audio_frame in container.decode(audio=0):
            loud_indices = np.flatnonzero(abs(audio_frame.to_ndarray()[0]) > 0.1)
            if loud_indices.size:
                return audio_frame.time + loud_indices[0] / audio_frame.sample_rate - read_frame_times(path)[0]
    return None


def list_top_level_atoms(path):
    content = path.read_bytes()
    names = []
    offset = 0
    while offset < len(content):
        names.append(content[offset + 4 : offset + 8].decode())
        offset += int.from_bytes(content[offset : offset + 4]) or len(content)
    return names


@pytest.mark.parametrize("filename", FILENAMES)
def test_unclosed_video_plays_with_its_audio(tmp_path, source, filename):
    killed_path = write_frames(tmp_path / filename, TIMES, source)
    assert len(read_frame_times(killed_path)) >= FRAME_COUNT - MAX_LOST_SECONDS * FRAME_RATE
    assert find_tone_start(killed_path) == pytest.approx(TONE_START_SECONDS, abs=0.005)


@pytest.mark.parametrize("filename", FILENAMES)
def test_unclosed_video_plays_beyond_the_end_of_its_audio(tmp_path, filename):
    short_source = open_source(write_video(tmp_path / "short.mp4", IMAGES[:10], audio_codec="aac"))
    killed_path = write_frames(tmp_path / filename, TIMES, short_source)
    assert len(read_frame_times(killed_path)) >= FRAME_COUNT - MAX_LOST_SECONDS * FRAME_RATE


@pytest.mark.parametrize("frame_count", [1, 5, FRAME_COUNT])
def test_closed_video_is_a_regular_mp4(tmp_path, source, frame_count):
    path = tmp_path / "out.mp4"
    write_frames(path, TIMES[:frame_count], source)
    assert [name for name in list_top_level_atoms(path) if name != "free"] == ["ftyp", "mdat", "moov"]
    assert read_frame_times(path) == pytest.approx(TIMES[:frame_count])
    with av.open(path) as container:
        assert container.streams.video[0].frames == frame_count
        assert container.duration / av.time_base == pytest.approx(frame_count / FRAME_RATE, abs=0.03)


@pytest.mark.parametrize("filename", FILENAMES)
@pytest.mark.parametrize("start_index", [0, 7])
def test_irregular_and_repeated_times_do_not_drift_from_the_audio(tmp_path, source, filename, start_index):
    steps = np.random.default_rng(0).choice([0, 0, 7, 40, 150], FRAME_COUNT - 1)
    times = [TIMES[start_index] + Fraction(int(time_ms), 1000) for time_ms in [0, *steps.cumsum()]]
    killed_path = write_frames(tmp_path / filename, times, source)
    expected_times = np.array(times, float) - float(times[0])
    assert len(read_frame_times(tmp_path / filename)) == FRAME_COUNT
    for path in (tmp_path / filename, killed_path):
        frame_times = read_frame_times(path)
        assert frame_times - frame_times[0] == pytest.approx(expected_times[: len(frame_times)], abs=0.002)
        assert find_tone_start(path) == pytest.approx(TONE_START_SECONDS - times[0], abs=0.005)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="requires RLIMIT_FSIZE")
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_video_plays_up_to_a_full_disk(tmp_path, source, suffix):
    complete_path = tmp_path / f"complete{suffix}"
    with VideoWriter(complete_path, FRAME_RATE, source) as writer:
        for frame in source.read_frames():
            writer.write(frame)
    complete_size = complete_path.stat().st_size
    # The last two limits are reached while the index is written.
    limits = [complete_size // 2, complete_size * 3 // 4, complete_size - 1000, complete_size - 1]
    paths = [tmp_path / f"{limit}{suffix}" for limit in limits]
    output = subprocess.check_output([sys.executable, "-c", FULL_DISK_SCRIPT, source.path, *paths], text=True)
    assert output.splitlines() == list(map(str, paths))
    for limit, path in zip(limits, paths, strict=True):
        assert len(read_frame_times(path)) >= FRAME_COUNT * limit / complete_size - FRAME_RATE


def test_browser_plays_closed_unclosed_and_truncated_videos(tmp_path, source, browser):
    path = tmp_path / "out.mp4"
    killed_path = write_frames(path, TIMES, source)
    truncated_path = tmp_path / "truncated.mp4"
    truncated_path.write_bytes(killed_path.read_bytes()[:-5000])
    with browser.new_page() as page:
        for video_path, min_seconds in [(path, 3.95), (killed_path, 2.5), (truncated_path, 2)]:
            page.goto(video_path.as_uri())
            assert page.evaluate(PLAY_SCRIPT) >= min_seconds, video_path.name


def remux_with_audio_delay(input_path, output_path, delay_seconds):
    with av.open(input_path) as container, av.open(output_path, "w") as output:
        streams = [output.add_stream_from_template(stream) for stream in container.streams]
        for packet in container.demux():
            if packet.pts is not None:
                if packet.stream.type == "audio":
                    packet.pts = packet.dts = packet.pts + round(delay_seconds / packet.time_base)
                packet.stream = streams[packet.stream.index]
                output.mux(packet)
    return open_source(output_path)


@pytest.mark.parametrize("filename", ["out.mp4", "out.mkv"])
@pytest.mark.parametrize("source_name, delay_seconds", [("adts.ts", 0), ("delayed.mkv", 0.2), ("delayed.mkv", 2)])
def test_audio_keeps_its_delay(tmp_path, source, filename, source_name, delay_seconds):
    delayed_source = remux_with_audio_delay(source.path, tmp_path / source_name, delay_seconds)
    killed_path = write_frames(tmp_path / filename, TIMES, delayed_source)
    for path in (tmp_path / filename, killed_path):
        assert find_tone_start(path) == pytest.approx(TONE_START_SECONDS + delay_seconds, abs=0.005)


@pytest.mark.parametrize("delay_seconds, start_time", [(60, 0), (0, 60)])
def test_unclosed_video_plays_outside_the_span_of_its_audio(tmp_path, source, delay_seconds, start_time):
    delayed_source = remux_with_audio_delay(source.path, tmp_path / "delayed.mkv", delay_seconds)
    killed_path = write_frames(tmp_path / "out.mp4", [start_time + time for time in TIMES], delayed_source)
    assert len(read_frame_times(killed_path)) >= FRAME_COUNT - MAX_LOST_SECONDS * FRAME_RATE
