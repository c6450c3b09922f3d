import numpy as np
import pytest

from siamfc import MultiTracker
from siamfc.annotation import Project
from siamfc.annotation.shared_boxes import SHARED_BOX_UNCERTAINTY, SharedBoxMarker
from siamfc.datasets.synthetic import TARGET_COLORS
from siamfc.formats.annotations import FrameState, TrackAnnotation
from tests.helpers.fish_scenes import DISTANT_POSITION, INITIAL_POSITION, render_scene
from tests.helpers.media import write_images

FRAME_COUNT = 10


def make_track(object_id, xs, keyframe_index=0):
    track = TrackAnnotation.create_empty(object_id, "", "", FRAME_COUNT)
    boxes = np.array([(x, 0, 20, 20) for x in xs])
    track.set_results(slice(None), boxes, np.ones(FRAME_COUNT), np.zeros(FRAME_COUNT, bool))
    track.states[keyframe_index] = FrameState.KEYFRAME
    return track


def get_marked_indices(track):
    return np.flatnonzero(track.uncertainties >= np.float32(SHARED_BOX_UNCERTAINTY)).tolist()


def test_shared_frames_of_both_objects_are_marked():
    tracks = [make_track(0, [0] * 10), make_track(1, [50] * 7 + [2] * 3), make_track(2, [100] * 10)]
    assert list(map(get_marked_indices, SharedBoxMarker().mark_tracks(tracks))) == [[7, 8, 9], [7, 8, 9], []]
    assert not any(track.uncertainties.any() for track in tracks)


def test_objects_that_were_drawn_on_each_other_are_not_marked():
    tracks = SharedBoxMarker().mark_tracks([make_track(0, [0] * 10), make_track(1, [2] * 10)])
    assert list(map(get_marked_indices, tracks)) == [[], []]


def test_keyframe_on_another_objects_tracked_box_marks_that_box():
    tracks = [make_track(0, [50] + [0] * 9), make_track(1, [100] * 9 + [0], keyframe_index=9)]
    assert list(map(get_marked_indices, SharedBoxMarker().mark_tracks(tracks))) == [[9], []]


@pytest.mark.parametrize("remaining_tracks", [[], [make_track(1, [50] * 10)]], ids=["deleted", "corrected"])
def test_marks_disappear_with_their_cause(remaining_tracks):
    marker = SharedBoxMarker()
    first = make_track(0, [0] * 10)
    assert get_marked_indices(marker.mark_tracks([first, make_track(1, [50] + [0] * 9)])[0])
    assert not get_marked_indices(marker.mark_tracks([first, *remaining_tracks])[0])


@pytest.mark.slow
def test_lost_object_does_not_take_one_that_was_tracked_earlier(tmp_path):
    twins, box = render_scene((INITIAL_POSITION, TARGET_COLORS), (DISTANT_POSITION, TARGET_COLORS))
    remaining_twin, remaining_box = render_scene((DISTANT_POSITION, TARGET_COLORS))
    write_images(tmp_path / "frames", [twins] * 3 + [remaining_twin] * 50)
    with Project(tmp_path / "twins.siamfc", tmp_path / "frames") as project:
        project.add(0, remaining_box)
        project.track(lambda: MultiTracker(threads=1))
        object_id = project.add(0, box)
        project.track(lambda: MultiTracker(threads=1))
        assert not project.track_of(object_id).visible[5:].any()
