"""Damage shifts no index, and never separates a label from its image."""

from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from siamfc import InputError, MultiTracker
from siamfc.annotation import Project
from siamfc.formats.export import export
from siamfc.geometry.boxes import Box
from siamfc.io.images import encode_jpeg
from siamfc.results import Result
from siamfc.video.index import IndexedSource
from siamfc.video.reader import RandomAccessReader
from siamfc.video.sources import open_source
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import write_video

FRAME_COUNT = 72
KEYFRAME_INTERVAL = 12
WIDTH = 96
HEIGHT = 64
TS_PACKET_BYTES = 188
H264_OPTIONS = {"x264-params": f"keyint={KEYFRAME_INTERVAL}:bframes=2:b-adapt=0:scenecut=0:cabac=1:threads=1"}
HEVC_OPTIONS = {"x265-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0:log-level=none:pools=none"}
ENCODINGS = {
    "h264.mp4": {"encoder_options": H264_OPTIONS},
    "h264.mkv": {"encoder_options": H264_OPTIONS},
    "h264.ts": {"encoder_options": H264_OPTIONS},
    "hevc.ts": {"codec": "libx265", "encoder_options": HEVC_OPTIONS},
    "mpeg4.avi": {"codec": "mpeg4", "encoder_options": {"g": str(KEYFRAME_INTERVAL)}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}


def render_images():
    texture = cv2.resize(np.random.default_rng(0).integers(256, size=(8, 24, 3), dtype=np.uint8), (2 * WIDTH, HEIGHT))
    return [texture[:, index : index + WIDTH] for index in range(FRAME_COUNT)]


@pytest.fixture(scope="module")
def intact_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("intact")
    return {name: write_video(directory / name, render_images(), **options) for name, options in ENCODINGS.items()}


@pytest.fixture(scope="module")
def model():
    return MultiTracker().model


def read_packets(path):
    """Return each packet's position and content, in timestamp order."""
    with av.open(str(path)) as container:
        packets = sorted((packet.pts, packet.pos, bytes(packet)) for packet in container.demux() if packet.size)
    return [(position, content) for _, position, content in packets]


def write_randomly_damaged(intact_path, path, rng):
    content = bytearray(intact_path.read_bytes())
    packets = read_packets(intact_path)
    damaged_indices = rng.choice(np.arange(1, FRAME_COUNT), rng.integers(1, 5), replace=False)
    for position, payload in sorted((packets[index] for index in damaged_indices), reverse=True):
        if path.suffix == ".ts":
            start = position + TS_PACKET_BYTES * rng.integers(2)
            del content[start : start + TS_PACKET_BYTES * rng.integers(1, 4)]
        else:
            offset = rng.choice([0, len(payload) // 2])
            start = content.index(payload, position) + offset
            content[start : start + len(payload) - offset] = rng.bytes(len(payload) - offset)
    path.write_bytes(content)
    return path


def write_undecodable_frame(intact_path, path, frame_index):
    position, payload = read_packets(intact_path)[frame_index]
    content = bytearray(intact_path.read_bytes())
    content[position : position + len(payload)] = b"\xff" * len(payload)
    path.write_bytes(content)
    return path


class ImageRecorder:
    """A tracker that stores each image that it receives, and returns the image's number as the box's x."""

    def __init__(self, model):
        self.images = []
        self.model = model

    def add(self, image, box):
        return 0

    def move(self, target_id, box):
        """The box does not affect the results."""

    def remove(self, target_id):
        """There is no state for a target."""

    def update(self, image, target_ids, occupied):
        self.images.append(image)
        return {0: Result(Box(len(self.images) - 1, 0, 8, 8), 1.0, False)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("filename", ENCODINGS)
def test_export_after_random_damage_has_the_tracked_images(tmp_path, intact_paths, model, filename, seed):
    rng = np.random.default_rng([seed, len(filename)])
    path = write_randomly_damaged(intact_paths[filename], tmp_path / filename, rng)
    recorder = ImageRecorder(model)
    with Project(tmp_path / "project.siamfc", path) as project:
        keyframe_index = int(rng.integers(len(project.video)))
        project.add(keyframe_index, (0, 0, 8, 8))
        project.track(lambda: recorder)
        annotations = project.labels()
        for every in (1, 5):
            export(annotations, "frames", tmp_path / str(every), every)
            frame_indices = range(0, annotations.frame_count, every)
            exported_paths = sorted((tmp_path / str(every)).glob("*.jpg"))
            for frame_index, exported_path in zip(frame_indices, exported_paths, strict=True):
                if frame_index != keyframe_index:
                    tracked_image = recorder.images[round(annotations.tracks[0].boxes[frame_index][0])]
                    assert exported_path.read_bytes() == encode_jpeg(tracked_image), frame_index


@pytest.mark.parametrize("decoder_thread_count", [1, 3])
@pytest.mark.parametrize("filename", ENCODINGS)
def test_seeking_gives_the_frames_of_sequential_decoding(
    tmp_path, intact_paths, monkeypatch, filename, decoder_thread_count
):
    rng = np.random.default_rng([decoder_thread_count, len(filename)])
    for path in (intact_paths[filename], write_randomly_damaged(intact_paths[filename], tmp_path / filename, rng)):
        expected_frames = list(open_source(path).read_frames())
        with monkeypatch.context() as patch:
            patch.setattr("siamfc.system.threads._decoder_thread_count", decoder_thread_count)
            for start_index in (0, 36, 59, FRAME_COUNT - 1, FRAME_COUNT + 5):
                frames = open_source(path).read_frames(start_index)
                for frame, expected in zip(frames, expected_frames[start_index:], strict=True):
                    assert (frame.index, frame.time) == (expected.index, expected.time)
                    assert np.array_equal(frame.image, expected.image), frame.index


def test_seeking_reports_truncation(tmp_path, intact_paths):
    path = tmp_path / "truncated.mkv"
    path.write_bytes(intact_paths["h264.mkv"].read_bytes()[: read_packets(intact_paths["h264.mkv"])[60][0]])
    with pytest.raises(InputError, match="truncated at frame 60 "):
        list(open_source(path).read_frames(50))


def test_undecodable_frame_keeps_the_later_indices(tmp_path, intact_paths):
    intact_frames = list(open_source(intact_paths["h264.mp4"]).read_frames())
    path = write_undecodable_frame(intact_paths["h264.mp4"], tmp_path / "damaged.mp4", 26)
    frames = list(open_source(path).read_frames())
    assert [frame.time for frame in frames] == [frame.time for frame in intact_frames]
    assert np.array_equal(frames[26].image, frames[25].image)
    assert all(np.array_equal(frames[index].image, intact_frames[index].image) for index in range(36, FRAME_COUNT))


@pytest.mark.slow
@pytest.mark.parametrize(("start_index", "message_count"), [(0, 1), (34, 1), (40, 0)])
def test_track_continues_through_damage_and_names_it(tmp_path, intact_paths, start_index, message_count):
    path = write_undecodable_frame(intact_paths["h264.mp4"], tmp_path / "damaged.mp4", 26)
    output_path = tmp_path / "boxes.csv"
    process = run_cli_in_process("track", path, "--box", "30,20,20,20", "--start", start_index, "--out", output_path)
    assert process.returncode == 0
    message = "is damaged in frames 26 to 35; the previous image is repeated for 1 "
    assert process.stderr.count(message) == message_count
    assert len(output_path.read_text().splitlines()) == 1 + FRAME_COUNT - start_index


def test_random_access_decodes_intra_refresh(tmp_path, caplog):
    options = {"x264-params": "keyint=12:intra-refresh=1:bframes=2:b-adapt=0:scenecut=0"}
    video = IndexedSource(open_source(write_video(tmp_path / "a.mp4", render_images(), encoder_options=options)))
    assert len(video.source.packet_index.keyframe_indices) > 3
    for frame in video.source.read_frames():
        with closing(RandomAccessReader(video)) as reader:
            assert np.array_equal(reader.read_image(frame.index), frame.image), frame.index
    assert not caplog.records
