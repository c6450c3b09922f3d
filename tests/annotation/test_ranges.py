from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfc import InputError
from siamfc.annotation import Project, RangeKind
from siamfc.annotation.workflows import import_file
from siamfc.formats.annotations import FrameState
from siamfc.formats.export import export
from siamfc.formats.objects import find_true_runs
from tests.annotation.scripted import FRAME_COUNT, ScriptedTracker
from tests.annotation.test_project import connect_without_fsync

FRAME_INDICES = st.integers(0, FRAME_COUNT - 1)
OBJECT_IDS = st.integers(0, 1)
EDITS = st.one_of(
    st.tuples(st.just("draw"), OBJECT_IDS, FRAME_INDICES, st.tuples(*[st.integers(5, 60)] * 4)),
    st.tuples(st.sampled_from(["erase", "end_absence", "split"]), OBJECT_IDS, FRAME_INDICES),
    st.tuples(st.just("mark_absent"), OBJECT_IDS, st.none() | FRAME_INDICES, st.none() | FRAME_INDICES),
    st.tuples(
        st.sampled_from(["set_range", "set_range", "clear_range"]),
        OBJECT_IDS,
        st.sampled_from(RangeKind),
        st.integers(0, 19),
        st.integers(20, FRAME_COUNT),
    ),
    st.tuples(st.just("swap"), st.just(0), st.just(1), FRAME_INDICES),
    st.sampled_from([("merge", 0, 1), ("undo",), ("track", ScriptedTracker)]),
)


@pytest.mark.parametrize("ends", [[{"start": 10}, {"stop": 21}], [{"stop": 21}, {"start": 10}]])
def test_absent_from_here_and_up_to_here_make_one_span(scripted_project, ends):
    for end in [*ends, *ends]:
        scripted_project.mark_absent(0, **end)
    assert scripted_project.objects[0].absences == ((10, 21),)


@pytest.mark.parametrize("frame_index, expected_absence", [(10, (11, 20)), (15, (10, 15))])
def test_keyframe_shortens_an_absence(scripted_project, frame_index, expected_absence):
    scripted_project.set_range(0, "absent", 10, 20)
    scripted_project.draw(0, frame_index, (20, 10, 20, 20))
    assert scripted_project.objects[0].absences == (expected_absence,)


def test_boxes_beyond_an_absence_stay_and_need_review(scripted_project):
    boxes = scripted_project.track_of(0).boxes
    scripted_project.set_range(0, "absent", 10, 20)
    track = scripted_project.track_of(0)
    assert find_true_runs(track.visible) == ((0, 10), (20, FRAME_COUNT))
    assert np.array_equal(track.boxes[track.visible], boxes[track.visible])
    assert find_true_runs(track.unconfirmed) == ((20, FRAME_COUNT),)
    assert scripted_project.find_uncertain_frame(0, object_id=0).frame >= 20


def test_absence_deletes_keyframes_only_on_request(scripted_project):
    scripted_project.draw(0, 15, (25, 10, 20, 20))
    with pytest.raises(InputError, match="keyframe on frame 15"):
        scripted_project.set_range(0, "absent", 10, 20)
    scripted_project.set_range(0, "absent", 10, 20, remove_keyframes=True)
    assert list(scripted_project.objects[0].keyframes) == [0]


@pytest.mark.parametrize("kind", RangeKind)
def test_range_is_moved_in_one_step_and_cleared_in_part(scripted_project, kind):
    scripted_project.set_range(0, kind, 10, 20)
    scripted_project.move_range(0, kind, (10, 20), (14, 30))
    scripted_project.clear_range(0, kind, 17, 19)
    assert scripted_project.objects[0].get_ranges(kind) == ((14, 17), (19, 30))
    scripted_project.undo()
    assert scripted_project.undo() == f"Move the {kind} range of Nemo to frames 14 to 29"
    assert scripted_project.objects[0].get_ranges(kind) == ((10, 20),)


@pytest.mark.parametrize("arguments", [("hidden", 1, 2), ("absent", 5, 5), ("reviewed", 0, FRAME_COUNT + 1)])
def test_invalid_range_is_rejected(scripted_project, arguments):
    with pytest.raises(InputError, match=r"kind must be|not a span"):
        scripted_project.set_range(0, *arguments)


def test_untracked_frames_cannot_be_reviewed(scripted_project):
    with pytest.raises(InputError, match="not tracked on frame 6"):
        scripted_project.set_range(scripted_project.add(5, (1, 1, 9, 9)), "reviewed", 5, 9)


def test_reviewed_range_survives_corrections_imports_and_another_model(scripted_project, tmp_path):
    project = scripted_project
    expected_boxes = project.track_of(0).boxes[10:20].copy()
    project.set_range(0, "reviewed", 10, 20)
    project.draw(0, 25, (38, 14, 24, 24))
    project.draw(0, 15, (28, 12, 22, 22))
    expected_boxes[5] = (28, 12, 22, 22)
    project.set_range(0, "interpolated", 1, 24)
    (tmp_path / "keys.csv").write_text("frame,x,y,w,h,name\n12,24,12,20,20,Nemo\n")
    assert import_file(project, tmp_path / "keys.csv").has_conflicts
    project.select_model("another")
    project.track(lambda: ScriptedTracker(lost_indices=range(8, 22)))
    with Project(project.path) as reopened:
        track = reopened.track_of(0)
    assert np.array_equal(track.boxes[10:20], expected_boxes)
    assert track.visible[10:20].all()
    assert not track.uncertainties[10:20].any()


def test_open_ended_absence_stops_at_a_reviewed_range(scripted_project):
    scripted_project.set_range(0, "reviewed", 20, 30)
    scripted_project.mark_absent(0, start=10)
    assert scripted_project.objects[0].absences == ((10, 20),)


def test_interpolated_range_is_linear_and_needs_no_tracking(scripted_project):
    scripted_project.draw(0, 20, (50, 30, 40, 20))
    scripted_project.mark_absent(0, start=21)
    scripted_project.set_range(0, "interpolated", 0, 21)
    assert scripted_project.get_progress().is_complete
    expected_boxes = np.linspace((10, 10, 20, 20), (50, 30, 40, 20), 21)
    assert scripted_project.track_of(0).boxes[:21] == pytest.approx(expected_boxes)


def test_interpolated_range_bridges_lost_frames(scripted_project):
    scripted_project.select_model("another")
    scripted_project.track(lambda: ScriptedTracker(lost_indices=range(11, 20)))
    scripted_project.set_range(0, "interpolated", 11, 20)
    track = scripted_project.track_of(0)
    assert track.visible.all()
    assert track.box(15) == (25, 10, 20, 20)


def test_swap_exchanges_the_later_boxes_and_ranges_at_once(scripted_project):
    scripted_project.set_range(0, "occluded", 15, 30)
    scripted_project.set_range(1, "reviewed", 25, 35)
    before = scripted_project.get_tracks()
    scripted_project.swap(0, 1, 20)
    for track, other in zip(scripted_project.get_tracks(), before[::-1], strict=True):
        assert np.array_equal(track.boxes[20:], other.boxes[20:])
    assert scripted_project.get_progress().is_complete
    first, second = scripted_project.objects.values()
    assert (first.get_ranges("occluded"), second.get_ranges("occluded")) == (((15, 20),), ((20, 30),))
    assert (first.get_ranges("reviewed"), second.get_ranges("reviewed")) == (((25, 35),), ())
    for track, previous in zip(scripted_project.get_tracks(), before, strict=True):
        assert track.boxes[:20] == pytest.approx(previous.boxes[:20], abs=0.01)


def test_merge_keeps_an_absence_that_the_other_object_does_not_contradict(scripted_project):
    scripted_project.set_range(0, "absent", 10, 20)
    scripted_project.merge(0, scripted_project.add(30, (40, 10, 20, 20)))
    assert scripted_project.objects[0].absences == ((10, 20),)


def test_long_tracks_are_read_from_the_file_until_their_inputs_change(scripted_project, monkeypatch):
    monkeypatch.setattr("siamfc.annotation.stored_tracks.MIN_STORED_FRAME_COUNT", 0)
    with Project(scripted_project.path) as project:
        project.draw(0, 20, (31.1, 12, 22, 20))
        project.track(ScriptedTracker)
        expected = project.track_of(0)
    with patch("siamfc.annotation.track_builder.fuse_interval") as fuse, Project(project.path) as project:
        track = project.track_of(0)
        fuse.assert_not_called()
    assert all(np.array_equal(value, getattr(track, name)) for name, value in vars(expected).items())
    with Project(project.path) as project:
        project.select_model("another")
        project.track(lambda: ScriptedTracker(lost_indices=range(30, FRAME_COUNT)))
    with Project(project.path) as project:
        assert not project.track_of(0).visible[30:].any()


def test_coalesced_edits_are_one_step(scripted_project):
    scripted_project.rename(0, "D")
    for name in ("Do", "Dory"):
        with scripted_project.based_on(scripted_project.revision, coalesce=True):
            scripted_project.rename(0, name)
    scripted_project.undo()
    assert scripted_project.objects[0].name == "Nemo"
    assert scripted_project.describe_history() == ("Add Claw", "Rename Nemo")
    scripted_project.redo()
    assert scripted_project.objects[0].name == "Dory"


def test_review_visits_each_uncertain_run_and_then_ends(scripted_project):
    project = scripted_project
    project.delete(1)
    project.select_model("another")
    project.track(lambda: ScriptedTracker(lost_indices=range(5, FRAME_COUNT)))
    project.set_range(0, "reviewed", 0, 10)
    project.set_range(0, "reviewed", 20, 30)
    first = project.find_uncertain_frame(0).frame
    second = project.find_uncertain_frame(first).frame
    assert (first // 10, second // 10) == (1, 3)
    assert project.find_uncertain_frame(second).frame == project.find_uncertain_frame(second, False).frame == first
    assert project.get_summary() == (FRAME_COUNT, 1, 0, 20, 0, 20)
    project.set_range(0, "reviewed", 0, FRAME_COUNT)
    assert (project.find_uncertain_frame(0), project.get_review_queue()) == (None, [])
    assert project.get_summary().is_finished


@pytest.mark.parametrize(
    "format_name, filename",
    [("csv", "a.csv"), ("jsonl", "a.jsonl"), ("cvat", "a.xml"), ("coco", "a.json"), ("mot", "a.zip")],
)
def test_flags_survive_an_export_and_an_import(scripted_project, tmp_path, format_name, filename):
    scripted_project.set_range(0, "occluded", 5, 9)
    scripted_project.set_range(0, "truncated", 7, FRAME_COUNT)
    expected_ranges = dict(scripted_project.objects[0].ranges)
    export(scripted_project.labels(), format_name, tmp_path / filename)
    assert import_file(scripted_project, tmp_path / filename).unchanged_count == 2
    import_file(scripted_project, tmp_path / filename, mode="replace")
    if format_name == "mot":
        del expected_ranges["truncated"]
    assert {key: item.ranges for key, item in scripted_project.objects.items()} == {2: expected_ranges, 3: {}}
    scripted_project.undo()
    assert list(scripted_project.objects) == [0, 1]


@patch("sqlite3.connect", connect_without_fsync)
@settings(max_examples=15)
@given(st.lists(EDITS, min_size=6, max_size=12))
def test_incrementally_fused_tracks_equal_those_of_a_reopened_project(tmp_path_factory, numbered_frames, edits):
    initial_edits = [("add", 3, (9, 9, 20, 20)), ("add", 30, (60, 60, 20, 20)), ("track", ScriptedTracker)]
    with Project(tmp_path_factory.mktemp("project") / "a.siamfc", numbered_frames) as project:
        for method_name, *arguments in [*initial_edits, *edits]:
            try:
                getattr(project, method_name)(*arguments)
            except InputError:
                continue
            with Project(project.path) as reopened:
                for track, expected in zip(project.get_tracks(), reopened.get_tracks(), strict=True):
                    for name in ("boxes", "states", "uncertainties", "unconfirmed"):
                        assert np.array_equal(getattr(track, name), getattr(expected, name))
                    assert (track.boxes[track.states >= FrameState.LOST, 2:] > 0).all()
