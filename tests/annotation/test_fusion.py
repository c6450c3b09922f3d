import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import Box
from siamfc.annotation import UNCERTAINTY_THRESHOLD
from siamfc.annotation.fusion import MAX_INTERPOLATED_GAP, FusionOptions
from siamfc.annotation.review import rank_frames
from siamfc.annotation.track_builder import TrackBuilder
from siamfc.annotation.tracklets import TRACKLET_ROW_DTYPE, find_intervals
from siamfc.formats.annotations import FrameState
from siamfc.formats.objects import ObjectAnnotation, find_true_runs

FRAME_COUNT = 60
TENTATIVE_THRESHOLD = 0.6


def fuse_keyframes(keyframes, get_rows, frame_count=FRAME_COUNT):
    annotation = ObjectAnnotation("a", keyframes=keyframes)
    builder = TrackBuilder(0, annotation, frame_count)
    builder.fuse_intervals(find_intervals(annotation, frame_count), get_rows, FusionOptions(TENTATIVE_THRESHOLD))
    return builder.finish_track(read_snapshot=None)


@given(st.sets(st.integers(0, FRAME_COUNT - 1), min_size=1, max_size=6), st.integers(0, 999), st.booleans())
def test_fuse_tracklets_returns_a_valid_track_for_any_rows(keyframe_indices, seed, is_complete):
    rng = np.random.default_rng(seed)
    keyframes = {frame_index: Box(*rng.uniform(5, 50, 4)) for frame_index in keyframe_indices}

    def make_random_rows(_tracklet):
        rows = np.zeros(FRAME_COUNT if is_complete else rng.integers(FRAME_COUNT), TRACKLET_ROW_DTYPE)
        rows["box"] = rng.uniform(5, 50, (len(rows), 4))
        rows["score"] = rng.random(len(rows))
        rows["lost"] = rng.random(len(rows)) < 0.4
        return rows

    track = fuse_keyframes(keyframes, make_random_rows)
    has_box = track.states >= FrameState.LOST
    assert {index: track.box(index) for index in np.flatnonzero(track.states == FrameState.KEYFRAME)} == keyframes
    assert np.isfinite(track.boxes).all()
    assert (track.boxes[has_box, 2:] > 0).all()
    assert ((track.uncertainties >= 0) & (track.uncertainties <= 1)).all()
    assert has_box.all() or not is_complete


@pytest.mark.parametrize(
    "gap_length, expected_state",
    [(MAX_INTERPOLATED_GAP, FrameState.TRACKED), (MAX_INTERPOLATED_GAP + 1, FrameState.LOST)],
)
def test_fuse_tracklets_interpolates_only_short_gaps(gap_length, expected_state):
    box = Box(10, 10, 20, 20)
    gap = range(20, 20 + gap_length)

    def make_rows(tracklet):
        rows = [(box, 0.9, tracklet.get_frame_index(row_index) in gap) for row_index in range(FRAME_COUNT)]
        return np.array(rows, TRACKLET_ROW_DTYPE)

    track = fuse_keyframes({0: box, FRAME_COUNT - 1: box}, make_rows)
    assert (track.states[gap] == expected_state).all()


@pytest.mark.parametrize(
    "forward_event, backward_event, expected_spans",
    [
        (None, None, []),
        ("tentative", None, []),
        ("tentative", "tentative", [(20, 41)]),
        ("lost", None, []),
        ("lost", "lost", [(20, 41)]),
        ("jump", None, [(20, 59)]),
        ("drift", None, [(24, 59)]),
        ("drift", "lost", [(1, 59)]),
    ],
)
def test_fuse_tracklets_confirms_a_continuous_direction_that_is_undisputed(
    forward_event, backward_event, expected_spans
):
    """The forward tracklet's event is on frame 20, and the backward one's on frame 40."""
    box = Box(10, 10, 20, 20)

    def make_rows(tracklet):
        event, event_row = (forward_event, 19) if tracklet.direction > 0 else (backward_event, 18)
        rows = np.array([(box, 0.9, False)] * FRAME_COUNT, TRACKLET_ROW_DTYPE)
        match event:
            case "tentative":
                rows["score"][event_row] = 0.5
            case "lost":
                rows["lost"][event_row:] = True
            case "jump":
                rows["box"][event_row:, 0] += 50
            case "drift":
                rows["box"][event_row:, 0] += 3 * np.arange(FRAME_COUNT - event_row)
        return rows

    track = fuse_keyframes({0: box, FRAME_COUNT - 1: box}, make_rows)
    assert list(find_true_runs(track.unconfirmed)) == expected_spans


@pytest.mark.parametrize("keyframe_indices", [[0], [0, FRAME_COUNT - 1]])
@pytest.mark.parametrize("lost_indices, expected_doubtful", [((), False), ((10, 50), True)])
def test_frames_after_a_redetection_are_uncertain(keyframe_indices, lost_indices, expected_doubtful):
    box = Box(10, 10, 20, 20)

    def make_rows(tracklet):
        rows = [(box, 0.99, tracklet.get_frame_index(index) in lost_indices) for index in range(FRAME_COUNT)]
        return np.array(rows, TRACKLET_ROW_DTYPE)

    track = fuse_keyframes(dict.fromkeys(keyframe_indices, box), make_rows)
    assert (track.uncertainties[30] > UNCERTAINTY_THRESHOLD) == expected_doubtful


def test_long_span_from_one_keyframe_is_uncertain():
    box = Box(10, 10, 20, 20)
    rows = np.array([(box, 0.99, 0)] * 200, TRACKLET_ROW_DTYPE)
    track = fuse_keyframes({0: box}, lambda _: rows, 200)
    assert track.uncertainties[:20].max() < UNCERTAINTY_THRESHOLD < track.uncertainties[80:].min()


def make_runaway_rows(tracklet):
    """Confident boxes that leave the keyframe's, to the right in one direction and downward in the other."""
    rows = np.array([(tracklet.box, 0.99, False)] * FRAME_COUNT, TRACKLET_ROW_DTYPE)
    rows["box"][:, int(tracklet.direction < 0)] += 5 * np.arange(1, FRAME_COUNT + 1)
    return rows


def test_short_interval_that_both_directions_miss_is_interpolated():
    track = fuse_keyframes({0: Box(10, 10, 20, 20), 10: Box(20, 10, 20, 20)}, make_runaway_rows, 11)
    assert track.boxes[:, 0] == pytest.approx(range(10, 21))
    assert track.unconfirmed[1:10].all()
    assert track.uncertainties[5] > UNCERTAINTY_THRESHOLD


def test_fusion_restores_a_size_change_that_the_tracker_smoothed():
    widths = 30 * np.exp(0.25 * np.sin(np.arange(25) * np.pi / 3))

    def make_rows(tracklet):
        rows = []
        width = tracklet.box.w
        for true_width in widths[:: tracklet.direction][1:]:
            width *= (true_width / width) ** 0.65
            rows.append((Box.from_center((50, 50), width, 20), 0.99, False))
        return np.array(rows, TRACKLET_ROW_DTYPE)

    track = fuse_keyframes(dict.fromkeys([0, 24], Box.from_center((50, 50), 30, 20)), make_rows, 25)
    assert track.boxes[2:-2, 2] == pytest.approx(widths[2:-2], rel=0.02)
    # A keyframe's neighbors keep the lag, so that they stay near the size that was drawn.
    assert track.boxes[:, 2] == pytest.approx(widths, rel=0.08)


def test_confident_directions_that_disagree_are_uncertain():
    box = Box(10, 10, 20, 20)
    track = fuse_keyframes({0: box, FRAME_COUNT - 1: box}, make_runaway_rows)
    assert track.uncertainties[5:-5].min() > UNCERTAINTY_THRESHOLD


def test_long_uncertain_run_is_ranked_before_a_more_uncertain_frame_between_keyframes():
    track = fuse_keyframes(dict.fromkeys([0, 2, 22], Box(10, 10, 20, 20)), make_runaway_rows, 23)
    track.uncertainties[1] = 1
    track.uncertainties[3:22] = 0.5
    assert [frame.frame for _, frame in rank_frames(track, 5, UNCERTAINTY_THRESHOLD)] == [12, 1]


def test_many_weak_matches_make_a_later_confident_box_uncertain():
    rows = np.array([(Box(10, 10, 20, 20), 0.85 if index < 22 else 0.99, 0) for index in range(40)], TRACKLET_ROW_DTYPE)
    track = fuse_keyframes({0: Box(10, 10, 20, 20)}, lambda _: rows, 41)
    assert track.uncertainties[10] < UNCERTAINTY_THRESHOLD < track.uncertainties[30]


def test_proposed_frame_in_a_long_run_is_near_its_outlier_but_not_on_it():
    track = fuse_keyframes(dict.fromkeys([0, FRAME_COUNT - 1], Box(10, 10, 20, 20)), make_runaway_rows)
    track.uncertainties[1:-1] = 0.4
    track.uncertainties[31] = 1
    [(_, proposed)] = rank_frames(track, 1, UNCERTAINTY_THRESHOLD)
    assert proposed.frame == 32
