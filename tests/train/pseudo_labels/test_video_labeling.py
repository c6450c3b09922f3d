"""Association and output, with a detector that finds bright squares."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.train.data.layouts import read_tracks
from siamfc.train.pseudo_labels.detectors import Detection
from siamfc.train.pseudo_labels.video_labeling import label_video
from tests.helpers.media import write_video

pytestmark = pytest.mark.slow

SQUARE_SIZE = 40
BRIGHTNESS_THRESHOLD = 130


class Square(NamedTuple):
    seed: int
    x: int
    y: int
    brightness: int


def render_texture(seed, width, height, grid_size):
    grid = np.random.default_rng(seed).integers(0, 110, (grid_size, grid_size, 3), np.uint8)
    return cv2.resize(grid, (width, height))


def render_frame(*squares):
    image = render_texture(0, 320, 240, grid_size=8)
    for square in squares:
        texture = render_texture(square.seed, SQUARE_SIZE, SQUARE_SIZE, grid_size=5)
        box = Box(square.x, square.y, SQUARE_SIZE, SQUARE_SIZE)
        image[box.slices] = texture // 2 + np.uint8(150 + square.brightness)
    return image


def render_passing_squares():
    return [
        render_frame(Square(1, 10 + 4 * index, 60, index * 2 // 3), Square(2, 270 - 4 * index, 108, index * 2 // 3))
        for index in range(64)
    ]


def detect_squares(image):
    is_bright = image.min(2) > BRIGHTNESS_THRESHOLD
    components = cv2.connectedComponentsWithStats(is_bright.view(np.uint8))[2][1:]
    return [Detection(1, Box(*component[:4])) for component in components.tolist()]


def label_frames(directory, images, detector=detect_squares, max_frame_count=200):
    """Return the tracks that training reads from the output."""
    video_path = write_video(directory / "v.mp4", images, times_ms=[80 * index for index in range(len(images))])
    track_count = label_video(video_path, directory / "output" / "__v", [detector], max_frame_count)
    tracks = read_tracks(directory / "output") if track_count else []
    assert len(tracks) == track_count
    return tracks


def test_label_video_separates_two_passing_objects(tmp_path):
    tracks = label_frames(tmp_path, render_passing_squares())
    assert sorted(round(track.boxes[0, 1]) for track in tracks) == [60, 108]
    for track in tracks:
        assert np.ptp(track.boxes[:, 1]) <= 1
        assert np.ptp(track.boxes[:, 0]) > 200
        for image_path, box in zip(track.image_paths, track.boxes, strict=True):
            detections = detect_squares(cv2.imread(str(image_path)))
            assert max(compute_iou(box, detection.box) for detection in detections) > 0.95


def test_label_video_labels_small_objects_in_a_static_scene(tmp_path):
    images = [cv2.copyMakeBorder(image, 0, 240, 0, 528, cv2.BORDER_REPLICATE) for image in render_passing_squares()]
    assert [len(track.image_paths) for track in label_frames(tmp_path, images)] == [8, 8]


def test_label_video_continues_a_track_after_one_missed_detection(tmp_path):
    call_indices = itertools.count()

    def detect_with_one_miss(image):
        detections = detect_squares(image)
        return detections[1:] if next(call_indices) == 3 else detections

    tracks = label_frames(tmp_path, render_passing_squares(), detect_with_one_miss)
    assert sorted(len(track.image_paths) for track in tracks) == [7, 8]


def test_label_video_ends_a_track_at_a_shot_change(tmp_path):
    images = [render_frame(Square(1, 10 + 3 * index, 60, index % 45)) for index in range(90)]
    # The second shot has another background, but an identical object at the same position.
    images[45:] = [np.where(image > BRIGHTNESS_THRESHOLD, image, 110 - image // 4) for image in images[45:]]
    first_track, second_track = label_frames(tmp_path, images)
    assert first_track.boxes[:, 0].max() < 10 + 3 * 45 <= second_track.boxes[:, 0].min()


def test_label_video_omits_an_object_of_constant_appearance(tmp_path):
    assert label_frames(tmp_path, [render_frame(Square(1, 10 + 4 * index, 60, 0)) for index in range(64)]) == []
    # The empty directory marks the video as labeled.
    assert list((tmp_path / "output" / "__v").iterdir()) == []


def test_label_video_stops_at_max_frame_count(tmp_path):
    tracks = label_frames(tmp_path, render_passing_squares(), max_frame_count=5)
    assert [len(track.image_paths) for track in tracks] == [5, 5]
