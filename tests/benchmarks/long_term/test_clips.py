import numpy as np
import pytest

from siamfc.benchmarks.long_term.clips import ABSENT_FRAME_COUNT, AbsenceClipBuilder, AbsenceScenario, Visibility
from siamfc.benchmarks.sequences import find_labeled_sequences
from siamfc.geometry.boxes import Box, compute_iou
from tests.helpers.media import write_ground_truth, write_images

TARGET_BOX = Box(50, 40, 30, 20)
WHITE = 255


@pytest.fixture(scope="module", params=AbsenceScenario)
def scenario(request):
    return request.param


@pytest.fixture(scope="module")
def frames(scenario, tmp_path_factory):
    """A clip whose only white pixels are the target's."""
    root = tmp_path_factory.mktemp("sequences")
    for name, target_value in (("a", WHITE), ("b", 0)):
        image = np.full((120, 200, 3), 30, np.uint8)
        image[TARGET_BOX.slices] = target_value
        directory = write_images(root / name, [image] * 2, "{}.png")
        write_ground_truth(directory / "groundtruth.txt", [TARGET_BOX] * 2)
    return list(AbsenceClipBuilder(*find_labeled_sequences([root])).render_clip(scenario))


def test_clip_has_expected_absence_length(frames):
    absent_count = sum(frame.visibility is Visibility.ABSENT for frame in frames)
    assert ABSENT_FRAME_COUNT <= absent_count <= ABSENT_FRAME_COUNT + 2


def test_clip_labels_match_pixels(frames):
    for frame in frames:
        is_white = (frame.image == WHITE).all(axis=2)
        if frame.visibility is Visibility.VISIBLE:
            assert is_white[frame.box.slices].all()
        elif frame.visibility is Visibility.ABSENT:
            assert not is_white.any()


def test_clip_displaces_target_only_across_cut(frames, scenario):
    is_displaced = compute_iou(frames[0].box, frames[-1].box) == 0
    assert is_displaced == (scenario is AbsenceScenario.CUT)
