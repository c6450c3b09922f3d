from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from siamfc import InputError
from siamfc.video import reader as reader_module
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source
from tests.helpers.media import write_video

FRAME_COUNT = 130
VARIABLE_TIMES_MS = np.cumsum([0, *np.random.default_rng(0).choice([20, 40, 120], FRAME_COUNT - 1)]).tolist()
OPEN_GOP_OPTIONS = {"x264-params": "keyint=50:bframes=3:b-adapt=0:open-gop=1:scenecut=0:cabac=1:ref=3"}


def render_numbered_images():
    images = [np.full((64, 96, 3), 40, np.uint8) for _ in range(FRAME_COUNT)]
    for index, image in enumerate(images):
        cv2.putText(image, str(index), (index % 20, 45), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return images


def assert_random_access_is_exact(video):
    expected_frames = list(video.source.read_frames())
    frame_count = len(expected_frames)
    assert video.index.times == pytest.approx([float(frame.time) for frame in expected_frames], abs=1e-6)
    random_indices = np.random.default_rng(1).integers(frame_count, size=60).tolist()
    with closing(RandomAccessReader(video)) as reader:
        for index in [*random_indices, *reversed(range(frame_count)), *range(frame_count)]:
            assert np.array_equal(reader.read_image(index), expected_frames[index].image), index
        with pytest.raises(InputError, match="no frame"):
            reader.read_image(frame_count)


@pytest.fixture(autouse=True)
def small_cache(monkeypatch):
    monkeypatch.setattr(reader_module, "CACHE_BYTES", 96 * 64 * 1.5 * 12)


@pytest.mark.parametrize(
    "filename, options, is_seekable",
    [
        ("a.mp4", {"encoder_options": OPEN_GOP_OPTIONS, "times_ms": VARIABLE_TIMES_MS, "audio_codec": "aac"}, True),
        ("a.mkv", {"encoder_options": OPEN_GOP_OPTIONS, "times_ms": VARIABLE_TIMES_MS}, True),
        ("a.ts", {"encoder_options": OPEN_GOP_OPTIONS, "times_ms": VARIABLE_TIMES_MS}, True),
        ("hevc.mp4", {"codec": "libx265", "encoder_options": {"x265-params": "keyint=50:log-level=none"}}, True),
        ("a.webm", {"codec": "libvpx", "times_ms": VARIABLE_TIMES_MS}, True),
        ("a.gif", {"codec": "gif", "pix_fmt": "rgb8"}, None),
        ("a.avi", {"encoder_options": OPEN_GOP_OPTIONS}, None),
        ("a.h264", {"encoder_options": OPEN_GOP_OPTIONS}, False),
    ],
)
def test_random_access_equals_sequential_decoding(tmp_path, filename, options, is_seekable):
    video = IndexedSource(open_source(write_video(tmp_path / filename, render_numbered_images(), **options)))
    assert_random_access_is_exact(video)
    assert len(video) == FRAME_COUNT
    if is_seekable is not None:
        assert (video.source.packet_index is not None) == is_seekable


def test_random_access_keeps_the_first_size(tmp_path):
    images = render_numbered_images()
    segments = (images[:5], [cv2.resize(image, (192, 128)) for image in images[5:10]])
    path = tmp_path / "resized.h264"
    path.write_bytes(b"".join(write_video(path, segment).read_bytes() for segment in segments))
    with closing(RandomAccessReader(IndexedSource(open_source(path)))) as reader:
        assert {reader.read_image(index).shape for index in (7, 2, 0)} == {(64, 96, 3)}


def test_random_access_honors_an_edit_list(tmp_path):
    source_path = write_video(tmp_path / "source.mp4", render_numbered_images(), encoder_options=OPEN_GOP_OPTIONS)
    with av.open(str(source_path)) as source, av.open(str(tmp_path / "trimmed.mp4"), "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                # The frames before time 0 stay in the file, and an edit list hides them.
                offset = round(0.4 / packet.time_base)
                packet.pts -= offset
                packet.dts -= offset
                packet.stream = stream
                trimmed.mux(packet)
    video = IndexedSource(open_source(tmp_path / "trimmed.mp4"))
    assert_random_access_is_exact(video)
    assert len(video) == FRAME_COUNT - 10
