import json

import numpy as np
import pytest

from siamfc import Tracker
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.export import export
from siamfc.geometry.boxes import compute_iou
from siamfc.io.images import read_image
from siamfc.models.registry import find_weights
from siamfc.models.weights_file import read_weights_file
from siamfc.train.comparison import compare_weights, find_held_out_tracks
from siamfc.train.data.layouts import read_tracks
from siamfc.train.recipe import find_recipe, read_recipe
from siamfc.train.run import train
from siamfc.train.tracking.object_pool import split_tracks
from siamfc.video.sources import open_source
from tests.helpers.media import write_images

RECIPE = read_recipe(find_recipe("finetune-mobile"), steps=1, batch_size=2, validation_pairs=2)


@pytest.fixture
def export_videos(tmp_path, images, clip):
    """A function that exports two objects of each of `video_names`, and returns the data set's directory."""

    def write_exports(video_names, keyframes):
        for name in video_names:
            tracks = [TrackAnnotation.create_empty(index, "fish", "fish", 4) for index in range(2)]
            for track in tracks:
                track.boxes[:] = [clip.get_ground_truth(index) for index in range(4)]
                track.states[:] = FrameState.TRACKED
                track.states[keyframes] = FrameState.KEYFRAME
            source = open_source(write_images(tmp_path / name, images[:4]))
            export(VideoAnnotations(source, 640, 360, np.arange(4), tracks), "got10k", tmp_path / "data" / name)
        return tmp_path / "data"

    return write_exports


def test_one_entire_video_of_a_small_data_set_is_held_out(export_videos):
    split = split_tracks(read_tracks(export_videos("abc", [0])), requires_held_out_video=True)
    training_videos, validation_videos = ([track.video_name for track in tracks] for tracks in split[:2])
    assert (len(training_videos), len(validation_videos)) == (4, 2)
    assert not set(training_videos) & set(validation_videos)


def test_single_video_is_not_reported_as_held_out(export_videos):
    assert not list(find_held_out_tracks(RECIPE, export_videos("a", [0])))


@pytest.mark.parametrize(
    "keyframes, scored_indices, labels",
    [([0, 2], [2], "drawn boxes only"), ([0], [1, 2, 3], "labels made by a tracker")],
)
def test_each_model_is_scored_on_the_drawn_boxes(export_videos, keyframes, scored_indices, labels):
    track = read_tracks(export_videos("a", keyframes))[0]
    expected_scores = []
    for model in ("alexnet", "mobile"):
        tracker = Tracker(model)
        tracker.init(read_image(track.image_paths[0]), track.boxes[0])
        boxes = [track.boxes[0], *(tracker.update(read_image(path)).box for path in track.image_paths[1:])]
        expected_scores.append(compute_iou(boxes, track.boxes)[scored_indices].mean())
    comparison = compare_weights([track], "alexnet", "mobile")
    assert comparison.labels == labels
    assert [comparison.before, comparison.after] == pytest.approx(expected_scores)


@pytest.mark.slow
def test_train_compares_the_result_with_the_starting_weights(export_videos, tmp_path, monkeypatch):
    # The ONNX export is slow, so the starting weights stand in for its result, and must score the same.
    weights = read_weights_file(find_weights("mobile"))
    monkeypatch.setattr("siamfc.train.tracking.task.export_weights", lambda *arguments: weights)
    train(RECIPE, export_videos("ab", [0, 3]), tmp_path / "run")
    record = json.loads((tmp_path / "run/comparison.json").read_text())
    assert (record["start_from"], record["labels"]) == ("mobile", "drawn boxes only")
    assert [track["scored_frame_count"] for track in record["tracks"]] == [1, 1]
    assert record["before"] == record["after"] > 0.5
