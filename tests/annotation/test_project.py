import sqlite3
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfc import Box, InputError
from siamfc.annotation import ConflictError, Project, RangeKind, propagation
from siamfc.formats.annotations import FrameState
from siamfc.formats.export import export
from siamfc.geometry.boxes import compute_iou
from tests.helpers.media import write_images, write_repeated_frames, write_video

FRAME_INDICES = st.integers(0, 29)
OBJECT_IDS = st.integers(0, 3)
# A method's name, and its arguments.
EDITS = st.one_of(
    st.tuples(st.just("add"), FRAME_INDICES, st.just((5, 5, 20, 20))),
    st.tuples(st.just("draw"), OBJECT_IDS, FRAME_INDICES, st.tuples(*[st.floats(1, 99)] * 4)),
    st.tuples(st.sampled_from(["erase", "end_absence", "split"]), OBJECT_IDS, FRAME_INDICES),
    st.tuples(st.just("mark_absent"), OBJECT_IDS, st.none() | FRAME_INDICES, st.none() | FRAME_INDICES),
    st.tuples(st.just("rename"), OBJECT_IDS, st.text(max_size=5)),
    st.tuples(st.just("merge"), OBJECT_IDS, OBJECT_IDS),
    st.tuples(st.just("swap"), OBJECT_IDS, OBJECT_IDS, FRAME_INDICES),
    st.tuples(
        st.sampled_from(["set_range", "clear_range"]),
        OBJECT_IDS,
        st.sampled_from(RangeKind),
        FRAME_INDICES,
        FRAME_INDICES,
    ),
    st.tuples(st.just("delete"), OBJECT_IDS),
)


def test_track_fills_the_video_from_one_middle_keyframe(project, ground_truth):
    object_id = project.add(17, ground_truth[17], "Nemo", "fish")
    assert project.get_progress() == (0, 29)
    project.track()
    track = project.track_of(object_id)
    assert track.visible.all()
    assert compute_iou(track.boxes, ground_truth).mean() > 0.7
    assert track.box(17) == tuple(ground_truth[17])
    assert track.states[17] == FrameState.KEYFRAME


@pytest.mark.slow
def test_draw_changes_only_the_adjacent_intervals(project, ground_truth):
    object_id = project.add(0, ground_truth[0])
    for frame_index in (10, 29):
        project.draw(object_id, frame_index, ground_truth[frame_index])
    project.track()
    previous_track = project.track_of(object_id)

    larger_box = Box(*ground_truth[20]).scale_about_center(1.3)
    project.draw(object_id, 20, larger_box)
    progress = project.get_progress()
    assert progress.total_count - progress.completed_count == 19
    project.track()
    track = project.track_of(object_id)
    assert np.array_equal(track.boxes[:11], previous_track.boxes[:11])
    assert track.box(20) == larger_box
    assert track.boxes[[19, 21], 2] == pytest.approx([larger_box.w] * 2, rel=0.08)

    project.undo()
    assert np.array_equal(project.track_of(object_id).boxes, previous_track.boxes)


@pytest.mark.slow
def test_track_resumes_after_stopping_and_reopening(project, ground_truth, monkeypatch):
    monkeypatch.setattr(propagation, "TIME_SLICE_SECONDS", 0)
    project.add(0, ground_truth[0])
    project.track(should_stop=lambda: project.get_progress().completed_count >= 12)
    with Project(project.path) as reopened:
        assert reopened.get_progress() == (12, 29)
        assert reopened.labels().frame_indices == list(range(13))
        reopened.track()
        assert compute_iou(reopened.track_of(0).boxes, ground_truth).mean() > 0.7


def test_prune_tracklets_deletes_only_unused_results(project, ground_truth):
    for frame_index in (0, 3):
        project.mark_absent(project.add(frame_index, ground_truth[frame_index]), start=5)
    project.track()
    project.delete(1)
    project.prune_tracklets()
    project.undo()
    assert project.get_progress() == (4, 8)


@pytest.fixture
def intermittent_id(project, ground_truth):
    """An object that is absent on frames 0 to 2 and 20 to 25."""
    object_id = project.add(5, ground_truth[5])
    project.mark_absent(object_id, stop=3)
    project.mark_absent(object_id, start=20)
    project.draw(object_id, 26, ground_truth[26])
    return object_id


def test_mark_absent_extends_to_the_video_end_or_a_keyframe(project, intermittent_id):
    assert project.objects[intermittent_id].absences == ((0, 3), (20, 26))


def test_mark_absent_rejects_a_span_with_a_keyframe(project, intermittent_id):
    with pytest.raises(InputError, match="keyframe on frame 5"):
        project.mark_absent(intermittent_id, 4, 8)


def test_split_divides_the_visible_frames(project, intermittent_id):
    project.track()
    project.split(intermittent_id, 12)
    project.track()
    visible_frames = [np.flatnonzero(track.visible).tolist() for track in project.get_tracks()]
    assert visible_frames == [[*range(3, 12)], [*range(12, 20), *range(26, 30)]]


def test_merge_reverses_split(project, intermittent_id):
    project.track()
    original = project.objects[intermittent_id]
    project.merge(intermittent_id, project.split(intermittent_id, 12))
    merged = project.objects[intermittent_id]
    assert merged.absences == original.absences
    assert merged.keyframes.items() >= original.keyframes.items()


@pytest.mark.slow
def test_doubts_ranks_occluded_frames_first(tmp_path, images, ground_truth):
    occluded_images = [np.zeros_like(image) if 14 <= index < 23 else image for index, image in enumerate(images)]
    with Project(tmp_path / "occluded.siamfc", write_images(tmp_path / "frames", occluded_images)) as project:
        object_id = project.add(0, ground_truth[0])
        project.draw(object_id, 29, ground_truth[29])
        project.track()
        assert 14 <= project.doubts()[0].frame < 23
        assert (project.track_of(object_id).states[15:22] == FrameState.LOST).all()


@pytest.fixture(scope="module")
def small_frames(tmp_path_factory, images):
    return write_repeated_frames(tmp_path_factory.mktemp("frames"), images[0][:100, :100], 30)


def connect_without_fsync(*arguments, connect=sqlite3.connect, **options):
    """Hundreds of commits would otherwise spend most of their time waiting for the disk."""
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA synchronous = OFF")
    return connection


@pytest.mark.slow
@patch("sqlite3.connect", connect_without_fsync)
@settings(max_examples=20)
@given(st.lists(EDITS, max_size=20))
def test_history_restores_every_state_after_reopening(tmp_path_factory, small_frames, edits):
    path = tmp_path_factory.mktemp("project") / "edited.siamfc"
    states = [{}]
    with Project(path, small_frames) as project:
        for method_name, *arguments in [("add", 3, (1, 1, 9, 9)), ("add", 20, (2, 2, 9, 9)), *edits]:
            try:
                getattr(project, method_name)(*arguments)
            except InputError:
                assert project.objects == states[-1]
            if project.objects != states[-1]:
                states.append(project.objects)
            for annotation in project.objects.values():
                assert not annotation.make_absence_mask(30)[list(annotation.keyframes)].any()

    with Project(path) as project:
        for expected_objects in reversed(states[:-1]):
            project.undo()
            assert project.objects == expected_objects
        for expected_objects in states[1:]:
            project.redo()
            assert project.objects == expected_objects
        assert project.history == (True, False)


def test_based_on_rejects_an_outdated_revision(project, ground_truth):
    object_id = project.add(0, ground_truth[0])
    revision = project.revision
    with Project(project.path) as other_project:
        other_project.rename(object_id, "first")
    with pytest.raises(ConflictError), project.based_on(revision):
        project.rename(object_id, "second")
    assert project.objects[object_id].name == "first"


def test_based_on_discards_cached_edits_after_a_rollback(project, ground_truth):
    object_id = project.add(0, ground_truth[0])
    with pytest.raises(InputError, match="no object 9"), project.based_on(project.revision):
        project.rename(object_id, "rolled back")
        project.delete(9)
    # This edit has the revision number that the discarded one had.
    with Project(project.path) as other_project:
        other_project.rename(object_id, "saved")
    assert project.objects[object_id].name == "saved"


@pytest.mark.slow
def test_strided_export_matches_the_frames_of_a_full_export(tmp_path, images, ground_truth):
    video = write_video(tmp_path / "gops.mp4", images, encoder_options={"preset": "fast", "g": "6", "bf": "3"})
    jpegs = {}
    with Project(tmp_path / "gops.siamfc", video) as project:
        project.add(0, ground_truth[0])
        project.track()
        for every in (1, 2, 13):
            export(project.labels(), "frames", tmp_path / str(every), every)
            jpegs[every] = [path.read_bytes() for path in sorted(tmp_path.glob(f"{every}/*.jpg"))]
    assert len(jpegs[1]) == 30
    assert jpegs[2] == jpegs[1][::2]
    assert jpegs[13] == jpegs[1][::13]


def test_track_returns_a_keyframe_at_full_precision(project):
    object_id = project.add(3, (10.1, 20.2, 30.3, 40.4))
    assert project.track_of(object_id).box(3) == (10.1, 20.2, 30.3, 40.4)
