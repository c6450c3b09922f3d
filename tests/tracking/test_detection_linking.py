import itertools

import numpy as np
import pytest
import supervision as sv

from siamfc import Box, DetectionOptions, Detections, InputError, MultiTracker, Result
from siamfc.detections import Detection
from siamfc.geometry.boxes import compute_iou
from siamfc.tracking.detection_linking import DetectionLinker

FRAME = np.zeros((400, 600, 3), np.uint8)


class ScriptedTracker:
    """Moves each box by `step` on each frame, and reports the loss of those in `lost_ids`."""

    def __init__(self, step=0):
        self.boxes = {}
        self.step = step
        self.lost_ids = set()
        self.update_count = 0
        self._id_counter = itertools.count()

    @property
    def ids(self):
        return list(self.boxes)

    def add(self, frame, box, id=None):
        id = next(self._id_counter) if id is None else id
        self.boxes[id] = box
        return id

    def remove(self, id):
        del self.boxes[id]

    def update(self, frame, ids):
        self.update_count += len(ids)
        self.boxes |= {id: self.boxes[id]._replace(x=self.boxes[id].x + self.step) for id in ids}
        return {id: Result(self.boxes[id], 0.8, id in self.lost_ids) for id in ids}


def detect_at(x, confidence=0.9, class_id=0):
    return Detection(Box(x, 100, 40, 80), confidence, class_id)


def run_linker(detections_by_frame, frame_count, tracker=None, **options):
    tracker = tracker or ScriptedTracker()
    linker = DetectionLinker()
    return [
        linker.update(tracker, FRAME, detections_by_frame.get(index), DetectionOptions(**options))
        for index in range(frame_count)
    ]


def describe_states(results, target_id=0):
    """Return a character for each frame: visible, lost or without a result."""
    return "".join("-" if target_id not in frame else "l" if frame[target_id].lost else "v" for frame in results)


def test_track_is_carried_through_misses_and_then_ends():
    detections = {index: [detect_at(100)] if index in (1, 2, 3, 6) else [] for index in range(16)}
    results = run_linker(detections, 16, max_age=6)
    assert describe_states(results) == "-vvvvvvvvvvll---"


def test_track_does_not_end_while_the_detector_does_not_run():
    assert describe_states(run_linker({0: [detect_at(100)], 8: []}, 12, max_age=2)) == "v" * 12


@pytest.mark.parametrize("x, others", [(0, []), (100, [detect_at(105, class_id=1)])], ids=["border", "duplicate"])
def test_implausible_miss_is_lost_until_a_detection_matches(x, others):
    results = run_linker({0: [detect_at(x)], 2: others, 4: [detect_at(x)]}, 6)
    assert describe_states(results) == "vvllvv"


def test_id_does_not_pass_to_an_object_that_enters_where_another_left():
    results = run_linker({0: [detect_at(15)], 1: [detect_at(-5)], 2: [], 3: [detect_at(-25)]}, 4)
    assert (describe_states(results), list(results[3])) == ("vv--", [1])


def test_low_confidence_corrects_but_does_not_start():
    results = run_linker({0: [detect_at(100)], 1: [detect_at(110, 0.1), detect_at(300, 0.1)]}, 2)
    assert results[1] == {0: Result(detect_at(110).box, 0.1, False)}


def test_steady_motion_outweighs_a_tracker_that_stays_behind():
    detections = {index: [detect_at(100 + 2 * index)] for index in range(0, 70, 10)}
    tracker = ScriptedTracker()
    assert run_linker(detections, 70, tracker)[69][0].box.x == pytest.approx(100 + 2 * 69, abs=1)
    assert tracker.update_count < 55, "a steady target skips frames"


def test_accurate_tracker_outweighs_the_velocity():
    tracker = ScriptedTracker()
    linker = DetectionLinker()
    x = 100
    for index in range(60):
        tracker.step = 3 if (index - 1) // 10 % 2 else -3
        x += tracker.step
        results = linker.update(tracker, FRAME, None if index % 10 else [detect_at(x)], DetectionOptions())
    assert results[0].box.x == pytest.approx(x, abs=1)


def test_prediction_stands_in_for_a_lost_tracker_for_one_interval():
    tracker = ScriptedTracker()
    tracker.lost_ids = {0}
    results = run_linker({0: [detect_at(100)], 3: [detect_at(106)]}, 8, tracker)
    assert describe_states(results) == "vllvvvvl"
    assert results[6][0].box.x == 112


def test_supervision_detections_come_back_with_ids(images, clip):
    tracker = MultiTracker(recover=False)
    xyxy = np.array([clip.get_ground_truth(0).xyxy, (700, 0, 720, 20)])
    data = {"class_name": np.array(["fish", "outside"])}
    tracker.update_with_detections(
        images[0], sv.Detections(xyxy, None, np.array([0.7, 1]), np.array([4, 5]), data=data)
    )
    for image in images[1:6]:
        tracks = tracker.update_with_detections(image)
    assert isinstance(tracks, sv.Detections)
    assert (*tracks.tracker_id, *tracks.class_id, *tracks.confidence, *tracks["class_name"]) == (0, 4, 0.7, "fish")
    assert compute_iou(Box.from_xyxy(*tracks.xyxy[0]), clip.get_ground_truth(5)) > 0.6
    assert not np.array_equal(sv.LabelAnnotator().annotate(images[5].copy(), tracks), images[5])
    tracker.remove(0)
    assert len(tracker.update_with_detections(images[6], sv.Detections.empty())) == 0


def test_array_corrects_a_target_that_was_added_by_hand(images, clip):
    tracker = MultiTracker()
    target_id = tracker.add(images[0], clip.get_ground_truth(0))
    corners = clip.get_ground_truth(1).xyxy
    tracks = tracker.update_with_detections(images[1], np.array([[*corners, 0.6, 3], [400, 310, 460, 350, 0.5, 1]]))
    assert isinstance(tracks, Detections)
    assert (tracks.tracker_id.tolist(), tracks.class_id.tolist()) == ([target_id, target_id + 1], [3, 1])
    assert tracks.xyxy[0] == pytest.approx(corners)
    assert len(tracker.update_with_detections(images[2], [])) == 2


@pytest.mark.parametrize("detections", ["boxes", [1, 2, 3, 4], [[1, 2, 3]], [[50, 50, 20, 20]], [[1, 2, 3, np.nan]]])
def test_invalid_detections_are_rejected(detections):
    with pytest.raises(InputError, match="Detections must"):
        MultiTracker().update_with_detections(FRAME, detections)
