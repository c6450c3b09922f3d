import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import InputError
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.export import FollowOptions, export
from siamfc.formats.follow import plan_crop_centers
from siamfc.video.sources import open_source
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_video

FRAME_SIZE = np.array([640, 360])
TIMES = np.arange(90) / 30


def plan_path(centers, visible=None, crop_size=(160, 120)):
    boxes = np.column_stack([centers - 20, np.full_like(centers, 40)])
    visible = np.ones(len(centers), bool) if visible is None else visible
    return plan_crop_centers(TIMES, boxes, visible, np.array(crop_size), FRAME_SIZE, FollowOptions.smoothing)


@pytest.fixture(scope="module")
def square_annotations(tmp_path_factory):
    """A white square that moves right, and is tracked as id 3 from frame 5 on."""
    images = np.zeros((25, 120, 320, 3), np.uint8)
    track = TrackAnnotation.create_empty(3, "square", "square", len(images))
    for index, image in enumerate(images):
        image[50:70, 60 + 6 * index : 80 + 6 * index] = 255
        track.boxes[index] = (60 + 6 * index, 50, 20, 20)
    track.states[5:] = FrameState.TRACKED
    path = write_video(tmp_path_factory.mktemp("video") / "square.mp4", images, audio_codec="aac")
    return VideoAnnotations(open_source(path), 320, 120, np.arange(len(images)) / 25, [track])


def test_follow_video_centers_the_object_with_synchronized_audio(square_annotations, tmp_path):
    export(square_annotations, "follow", tmp_path / "out.mp4", follow=FollowOptions(3, (60, 40)))
    expected_mask = np.zeros((20, 40, 60), bool)
    expected_mask[:, 10:30, 20:40] = True
    with av.open(str(tmp_path / "out.mp4")) as container:
        masks = [frame.to_ndarray(format="gray") > 128 for frame in container.decode(video=0)]
    np.testing.assert_array_equal(masks, expected_mask)
    with av.open(str(tmp_path / "out.mp4")) as container:
        tone_time = next(frame.time for frame in container.decode(audio=0) if frame.to_ndarray().max() > 0.2)
    assert tone_time == pytest.approx(0.5 - 5 / 25, abs=0.04)


def test_path_removes_jitter_and_bridges_a_loss():
    line = np.outer(TIMES, (100, 20)) + 150
    centers = line + np.random.default_rng(0).normal(0, 2, line.shape)
    visible = (TIMES < 1) | (TIMES > 2)
    centers[~visible] = 0
    path = plan_path(centers, visible)
    assert np.abs(path - line).max() < 4
    assert np.abs(np.diff(path, 2, axis=0)).max() < 0.1


def test_path_keeps_a_fast_object_in_the_crop():
    centers = np.column_stack([320 + 200 * np.sin(4 * TIMES), np.full(90, 180.0)])
    assert np.abs(plan_path(centers) - centers).max() < 160 / 2


@given(st.integers(0, 1000), st.integers(1, 320), st.integers(1, 180))
def test_crop_stays_in_the_frame(seed, half_width, half_height):
    centers = np.random.default_rng(seed).normal(0, 40, (90, 2)).cumsum(0) + 200
    half_size = np.array([half_width, half_height])
    path = plan_path(centers, crop_size=2 * half_size)
    assert (path >= half_size).all()
    assert (path <= FRAME_SIZE - half_size).all()


def test_export_rejects_an_unknown_object(square_annotations, tmp_path):
    with pytest.raises(InputError, match="id 0"):
        export(square_annotations, "follow", tmp_path / "out.mp4", follow=FollowOptions(0))


@pytest.mark.parametrize(
    "options, expected_text",
    [
        ("--format follow --follow-size 400x100", "320x120 frame"),
        ("--format follow --follow-size 61x40", "even"),
        ("--format follow --follow-size big", "--follow-size takes"),
        ("--format follow --follow-id 1", "id 1"),
        ("--format follow --follow-smoothing -1", "from 0"),
        ("--format video --follow-id 0", "--format follow"),
    ],
)
def test_track_rejects_invalid_options_before_it_writes(square_annotations, tmp_path, options, expected_text):
    outputs = ["--out", tmp_path / "out.mp4", "--video", tmp_path / "drawn.mp4"]
    arguments = ["track", square_annotations.source.path, "--box", "60,50,20,20", *outputs, *options.split()]
    assert_single_line_error(run_cli_in_process(*arguments), expected_text)
    assert not list(tmp_path.iterdir())
