import numpy as np
import pytest

from siamfc.benchmarks.long_term.ground_truth import find_departures, find_returns
from siamfc.benchmarks.long_term.inputs import MotVideo
from siamfc.benchmarks.long_term.replacement import build_replacement_ground_truth, render_replacement_clip
from siamfc.benchmarks.long_term.replacement_pairs import pair_sequences, pair_video_objects
from siamfc.benchmarks.sequences import find_labeled_sequences
from siamfc.geometry.boxes import Box
from tests.benchmarks.long_term.builders import get_object_box, make_ground_truth
from tests.helpers.media import write_ground_truth, write_images

BACKGROUND_VALUE = 30


def write_sequence(directory, box, value=255, object_class=None):
    image = np.full((60, 80, 3), BACKGROUND_VALUE, np.uint8)
    image[box.slices] = value
    write_images(directory, [image] * 2, "{}.png")
    write_ground_truth(directory / "groundtruth.txt", [box] * 2)
    if object_class:
        (directory / "meta_info.ini").write_text(f"[METAINFO]\nobject_class: {object_class}\n")


@pytest.mark.parametrize("box", [Box(30, 20, 20, 20), Box(0, 40, 20, 20)], ids=["center", "corner"])
def test_replacement_clip_labels_match_pixels(tmp_path, box):
    write_sequence(tmp_path / "a", box, 255, "cat")
    write_sequence(tmp_path / "b", Box(20, 10, 40, 40), 120, "cat")
    pair = pair_sequences(find_labeled_sequences([tmp_path]))[0]
    ground_truth = build_replacement_ground_truth(pair)
    assert find_departures(ground_truth, 0) == [39]
    assert find_returns(ground_truth, 0) == [110]
    for image, labeled in zip(render_replacement_clip(pair), ground_truth.labeled, strict=True):
        expected_image = np.full_like(image, BACKGROUND_VALUE)
        expected_image[box.slices] = 255 if labeled[0] else 120
        assert labeled.sum() == 1
        assert np.array_equal(image, expected_image)


def test_pair_sequences_matches_class_and_then_aspect_ratio(tmp_path):
    write_sequence(tmp_path / "Woman", Box(0, 0, 10, 30))
    write_sequence(tmp_path / "square", Box(0, 0, 30, 30), object_class="person")
    write_sequence(tmp_path / "tall", Box(0, 0, 10, 20), object_class="person")
    write_sequence(tmp_path / "cat", Box(0, 0, 10, 30), object_class="cat")
    write_sequence(tmp_path / "unknown1", Box(0, 0, 10, 30))
    write_sequence(tmp_path / "unknown2", Box(0, 0, 10, 30))
    pairs = pair_sequences(find_labeled_sequences([tmp_path]))
    names = {pair.target.source[0].parent.name: pair.replacement.source[0].parent.name for pair in pairs}
    assert names == {"Woman": "tall", "square": "tall", "tall": "Woman"}


def test_pair_video_objects_chooses_nearest_object_of_same_class(tmp_path):
    early = [1] * 20 + [None] * 20
    late = [None] * 20 + [1] * 20
    ground_truth = make_ground_truth(early, late, late, late)
    ground_truth.boxes[20:, 2] = get_object_box(0)._replace(x=2)
    ground_truth.boxes[20:, 3] = get_object_box(0)
    ground_truth.class_ids[3] = "2"
    pair = pair_video_objects(MotVideo(tmp_path, ground_truth))[0]
    assert set(pair.target.frame_indices) == set(range(20))
    assert set(pair.replacement.frame_indices) == set(range(20, 40))
    assert (pair.replacement.boxes == (2, 0, 10, 10)).all()
