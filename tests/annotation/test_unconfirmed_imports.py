"""Checks which imported keyframes and absences are unconfirmed, and which edits confirm them."""

import json

import numpy as np
import pytest

from siamfc.annotation import Project
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.importing import read_annotations
from tests.helpers.media import write_video

FRAME_COUNT = 8
BOX = (10, 10, 20, 20)
OTHER_BOX = (100, 60, 20, 20)
# By frame index. The target is lost on frame 2, and is tentative on frame 6.
SCORES = {0: 1, 1: 0.9, 3: 0.9, 4: 0.9, 5: 0.9, 6: 0.3, 7: 0.9}
MOT_RESULTS = "".join(f"{index + 1},1,11,11,20,20,{score},-1,-1,-1\n" for index, score in SCORES.items())
MOT_GROUND_TRUTH = "1,1,11,11,20,20,1,1,0.25\n5,1,101,61,20,20,1,1,0.5\n"
IMAGES = [{"id": index, "file_name": f"clip_{index:06d}.jpg"} for index in (0, 2, 5)]
PREDICTED_REGION = {
    "type": "videorectangle",
    "value": {"sequence": [{"frame": 2, "x": 10, "y": 10, "width": 10, "height": 10, "enabled": False}]},
}


@pytest.fixture(scope="module")
def short_video(tmp_path_factory, images):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", images[:FRAME_COUNT])


@pytest.fixture
def project(tmp_path, short_video):
    with Project(tmp_path / "clip.siamfc", short_video) as project:
        yield project


def import_text(project, filename, text, overwrite=False, **options):
    path = project.path.with_name(filename)
    path.write_text(text)
    imported = read_annotations(path, project.video, ImportOptions(**options), project.get_tracks())
    project.import_objects(imported.objects, path, overwrite)


def get_unconfirmed_frames(project, object_id=0):
    return np.flatnonzero(project.track_of(object_id).unconfirmed).tolist()


def make_coco_text(**fields):
    return json.dumps({"images": IMAGES, "annotations": [{"image_id": 0, "bbox": BOX, **fields}]})


def make_label_studio_text(key):
    return json.dumps([{"data": {"video": "clip.mp4"}, key: [{"result": [PREDICTED_REGION]}]}])


@pytest.mark.parametrize(
    "filename, text, options, expected_frames",
    [
        ("a.txt", MOT_RESULTS, {}, [2, 3, 4, 5, 6, 7]),
        ("a.txt", MOT_RESULTS, {"gaps": "absent"}, [3, 4, 5, 6, 7]),
        ("a.txt", MOT_RESULTS, {"gaps": "track"}, [3, 4, 5, 6, 7]),
        ("a.txt", MOT_RESULTS, {"tentative_threshold": 0.95}, [1, 2, 3, 4, 5, 6, 7]),
        ("a.txt", MOT_GROUND_TRUTH, {}, []),
        ("a.txt", "1,1,11,11,20,20,1,-1,-1,-1\n5,1,101,61,20,20,1,-1,-1,-1\n", {}, []),
        ("a.csv", "frame,x,y,w,h\n0,10,10,20,20\n1,100,60,20,20\n", {}, []),
        ("a.csv", "frame,x,y,w,h,score\n0,10,10,20,20,good\n1,100,60,20,20,5\n", {}, []),
        ("a.csv", "frame,x,y,w,h,score\n0,10,10,20,20,1\n1,100,60,20,20,0.9\n", {}, [1]),
        ("a.csv", "frame,x,y,w,h,keyframe\n1,10,10,20,20,0\n", {}, [1]),
        ("a.json", make_coco_text(), {}, [3, 4]),
        ("a.json", make_coco_text(), {"gaps": "absent"}, []),
        ("a.json", make_coco_text(score=0.4), {}, [0, 2, 3, 4, 5]),
        ("a.json", make_label_studio_text("annotations"), {}, []),
        ("a.json", make_label_studio_text("predictions"), {}, list(range(FRAME_COUNT))),
    ],
    ids=lambda value: "text" if isinstance(value, str) else None,
)
def test_import_records_only_inferred_values_as_unconfirmed(project, filename, text, options, expected_frames):
    import_text(project, filename, text, **options)
    with Project(project.path) as reopened_project:
        assert get_unconfirmed_frames(reopened_project) == expected_frames


def test_import_reads_the_scores_of_yolo_labels(project, tmp_path):
    label_directory = tmp_path / "labels"
    label_directory.mkdir()
    for index, score in enumerate((0.9, 0.3)):
        (label_directory / f"clip_{index:06d}.txt").write_text(f"0 0.5 0.5 0.1 0.1 {score}\n")
    [imported] = read_annotations(label_directory, project.video).objects
    assert imported.unconfirmed_spans == ((1, 2),)


def test_track_from_an_unconfirmed_keyframe_is_unconfirmed(project):
    import_text(project, "a.csv", "frame,x,y,w,h,keyframe\n0,290,85,60,40,0\n")
    project.track()
    assert get_unconfirmed_frames(project) == list(range(FRAME_COUNT))
    project.draw(0, 0, (290, 85, 60, 40))
    assert get_unconfirmed_frames(project) == []


def test_edits_confirm_frames_until_they_are_undone(project):
    import_text(project, "a.txt", MOT_RESULTS)
    project.mark_absent(0, 2)
    assert get_unconfirmed_frames(project) == [3, 4, 5, 6, 7]
    project.draw(0, 3, OTHER_BOX)
    assert get_unconfirmed_frames(project) == [4, 5, 6, 7]
    project.draw(0, 4, BOX)
    assert get_unconfirmed_frames(project) == [6, 7]
    project.undo()
    assert get_unconfirmed_frames(project) == [4, 5, 6, 7]


def test_split_and_merge_keep_unconfirmed_frames(project):
    import_text(project, "a.txt", MOT_RESULTS)
    new_id = project.split(0, 4)
    assert (get_unconfirmed_frames(project), get_unconfirmed_frames(project, new_id)) == ([2, 3], [4, 5, 6, 7])
    project.merge(0, new_id)
    assert get_unconfirmed_frames(project) == [2, 3, 4, 5, 6, 7]


def test_repeated_import_keeps_confirmations_and_applies_changes(project):
    import_text(project, "a.txt", MOT_RESULTS)
    project.draw(0, 3, BOX)
    import_text(project, "a.txt", MOT_RESULTS)
    assert get_unconfirmed_frames(project) == [2, 6, 7]
    import_text(project, "a.txt", MOT_RESULTS, gaps="absent")
    assert get_unconfirmed_frames(project) == [6, 7]
    import_text(project, "a.txt", MOT_RESULTS.replace("5,1,11", "5,1,12"), gaps="absent")
    assert get_unconfirmed_frames(project) == [4, 6, 7]
    import_text(project, "a.txt", MOT_RESULTS, overwrite=True)
    assert get_unconfirmed_frames(project) == [2, 3, 4, 5, 6, 7]


def test_import_of_the_same_boxes_without_scores_confirms_nothing(project):
    import_text(project, "a.txt", MOT_RESULTS)
    import_text(project, "b.txt", "".join(f"{index + 1},1,11,11,20,20,1,1,1\n" for index in SCORES))
    assert get_unconfirmed_frames(project) == [2, 3, 4, 5, 6, 7]
