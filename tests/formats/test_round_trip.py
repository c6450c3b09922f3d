"""Any project comes back from each format that can hold it. Tracking is replaced by arbitrary results."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from siamfc.annotation import Project
from siamfc.annotation.tracklets import find_intervals
from siamfc.formats.annotations import FrameState
from siamfc.formats.export import export
from siamfc.formats.importing import read_annotations
from siamfc.formats.objects import FORBIDDEN_CHARACTER, ObjectAnnotation, find_true_runs
from siamfc.geometry.boxes import Box
from siamfc.results import Result
from siamfc.tracking.tracker import MultiTracker
from tests.helpers.media import write_images, write_video

FRAME_COUNT = 8
WIDTH = 96
HEIGHT = 64
FILENAMES = {
    "csv": "out.csv",
    "jsonl": "out.jsonl",
    "mot": "out.txt",
    "mot archive": "out.zip",
    "cvat": "out.xml",
    "coco": "out.json",
    "label-studio": "out.json",
    "yolo": "out",
}

texts = st.text(max_size=8).map(lambda text: FORBIDDEN_CHARACTER.sub("", text).strip()).filter(bool)
boxes = st.builds(Box, st.floats(0, 60), st.floats(0, 30), st.floats(1, 30), st.floats(1, 30))
# A box is a keyframe. The other frames are absent, or are left to tracking.
frames = st.lists(st.one_of(boxes, st.sampled_from(["absent", "open"])), min_size=FRAME_COUNT, max_size=FRAME_COUNT)


@st.composite
def objects(draw):
    entries = draw(frames)
    entries[draw(st.integers(0, FRAME_COUNT - 1))] = draw(boxes)
    keyframes = {index: entry for index, entry in enumerate(entries) if isinstance(entry, Box)}
    is_absent = np.array([entry == "absent" for entry in entries])
    annotation = ObjectAnnotation(draw(texts), draw(texts), keyframes, find_true_runs(is_absent))
    for interval in find_intervals(annotation, FRAME_COUNT):
        is_absent[interval.start : interval.stop] = not interval.is_anchored
    return replace(annotation, absences=find_true_runs(is_absent))


class DriftingTracker(MultiTracker):
    """Moves each box by a fraction of a pixel on each frame, without running the network."""

    def __init__(self):
        super().__init__(threads=1)
        self._boxes = []

    def add(self, frame, box):
        self._boxes.append(box)
        return len(self._boxes) - 1

    def update(self, frame, ids, occupied):
        for target_id in ids:
            self._boxes[target_id] = self._boxes[target_id]._replace(x=self._boxes[target_id].x + 0.3)
        return {target_id: Result(self._boxes[target_id], 0.9, False) for target_id in ids}

    def remove(self, target_id):
        pass


@pytest.fixture(scope="module")
def tracker():
    return DriftingTracker()


@pytest.fixture(scope="module")
def source_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    images = [np.full((HEIGHT, WIDTH, 3), 20 * index, np.uint8) for index in range(FRAME_COUNT)]
    return [write_video(directory / "clip.mp4", images), write_images(directory / "images", images)]


def import_file(project, path):
    imported = read_annotations(path, project.video, known_tracks=project.get_tracks())
    return project.import_objects(imported.objects, path)


def list_detections(project, frame_index):
    detections = project.labels().get_visible_boxes(frame_index)
    return [(track.label, box) for track, box in detections]


def assert_same_detections(project, copy):
    for frame_index in range(FRAME_COUNT):
        remaining = list_detections(copy, frame_index)
        for label, box in list_detections(project, frame_index):
            remaining.remove((label, pytest.approx(box, abs=0.02)))
        assert not remaining


def assert_same_tracks(project, copy, format_name):
    def get_first_frame(track):
        return int(track.visible.argmax())

    tracks = project.get_tracks()
    # The formats with a row for each frame list the objects in order of appearance.
    expected_tracks = tracks if format_name in ("cvat", "label-studio") else sorted(tracks, key=get_first_frame)
    for expected, actual in zip(expected_tracks, copy.get_tracks(), strict=True):
        assert actual.boxes == pytest.approx(expected.boxes, abs=0.05)
        assert (actual.states == FrameState.ABSENT).tolist() == (expected.states == FrameState.ABSENT).tolist()
        assert actual.label == ("object" if format_name == "mot" else expected.label)
        assert format_name.startswith("mot") or actual.name == expected.name
        assert format_name not in ("csv", "jsonl") or actual.states.tolist() == expected.states.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("format_name", FILENAMES)
@settings(max_examples=10)
@given(annotations=st.lists(objects(), min_size=1, max_size=3), source_index=st.integers(0, 1))
def test_export_and_import_restore_any_project(source_paths, tracker, format_name, annotations, source_index):
    source_path = source_paths[source_index]
    with (
        tempfile.TemporaryDirectory() as directory,
        Project(Path(directory, "a.siamfc"), source_path) as project,
        Project(Path(directory, "b.siamfc"), source_path) as copy,
    ):
        project.add_objects(annotations)
        project.track(lambda: tracker)
        if format_name in ("csv", "jsonl"):
            # A file of isolated keyframes is indistinguishable from an export with --every.
            is_visible = np.any([track.visible for track in project.get_tracks()], axis=0)
            assume((is_visible[1:] & is_visible[:-1]).any())
        path = Path(directory, FILENAMES[format_name])
        export(project.labels(), format_name.split()[0], path)

        import_file(copy, path)
        copy.track(lambda: tracker)
        if format_name == "yolo":
            assert_same_detections(project, copy)
        else:
            assert_same_tracks(project, copy, format_name)

        for target in (project, copy):
            expected_objects = target.objects
            import_file(target, path)
            assert target.objects == expected_objects
