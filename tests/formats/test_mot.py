import shutil
import zipfile

import numpy as np
import pytest

from siamfc import InputError
from tests.formats.example import assert_boxes_equal, get_count

DATUMARO_PROGRAM = """
import json, sys, datumaro
dataset = datumaro.Dataset.import_from(sys.argv[1], "mot_seq")
print(json.dumps([
    [int(item.id), box.attributes["track_id"], [*map(float, box.get_bbox())]]
    for item in dataset for box in item.annotations
]))"""


@pytest.mark.slow
@pytest.mark.parametrize("filename, column_count", [("out.txt", 10), ("out.zip", 9)])
def test_mot_export_loads_in_trackeval(export_example, filename, column_count):
    from trackeval.datasets import MotChallenge2DBox

    path = str(export_example("mot", filename))
    is_zipped = filename.endswith(".zip")
    rows_by_frame, _ = MotChallenge2DBox._load_simple_text_file(
        "gt/gt.txt" if is_zipped else path, is_zipped=is_zipped, zip_file=path
    )
    table = np.array([row for rows in rows_by_frame.values() for row in rows], float)
    assert table.shape[1] == column_count
    # The archive is for CVAT, which counts pixels from 0.
    table[:, : 2 if is_zipped else 4] -= 1
    assert_boxes_equal({(frame, track_id): box for frame, track_id, *box in table[:, :6]})


@pytest.mark.slow
def test_mot_archive_loads_in_datumaro(export_example, run_external_reader, tmp_path):
    shutil.unpack_archive(export_example("mot", "out.zip"), tmp_path / "task")
    rows = run_external_reader("datumaro", DATUMARO_PROGRAM, tmp_path / "task")
    assert_boxes_equal({(frame - 1, track_id - 1): box for frame, track_id, box in rows})


def test_read_mot_skips_ignored_ground_truth(import_file):
    imported = import_file("gt.txt", "1,1,11,21,30,40,1,1,1\n1,2,11,21,30,40,0,1,1\n")
    assert [item.keyframes for item in imported.objects] == [{0: (10, 20, 30, 40)}]
    assert get_count(imported, "ignored") == 1


def test_read_mot_does_not_fill_or_extend_a_short_track(import_file):
    [item] = import_file("a.txt", "3,1,11,21,30,40\n7,1,11,21,30,40\n").objects
    assert item.absences == ((0, 2), (3, 6), (7, 10))


def test_read_mot_links_detections_by_overlap(import_file):
    rows = ["1,-1,11,21,30,40", "1,-1,201,21,30,40", "2,-1,203,21,30,40", "2,-1,13,21,30,40", "3,-1,401,21,30,40"]
    objects = import_file("det.txt", "\n".join(rows)).objects
    assert [[box.x for box in item.keyframes.values()] for item in objects] == [[10, 12], [200, 202], [400]]


def test_read_mot_does_not_link_detections_across_an_empty_frame(import_file):
    assert len(import_file("det.txt", "1,-1,11,21,30,40\n9,-1,11,21,30,40\n").objects) == 2


@pytest.mark.parametrize("filename", ["a.csv", "a.txt"])
def test_read_mot_counts_from_zero_if_there_is_a_frame_zero(import_file, filename):
    [item] = import_file(filename, "My boxes\n0;0;1e1;20;30,0;40;-1;-1;-1;-1\n").objects
    assert item.keyframes == {0: (10, 20, 30, 40)}


def test_read_mot_asks_for_the_first_frame_of_a_csv(import_file):
    with pytest.raises(InputError, match="--first-frame"):
        import_file("a.csv", "4,0,10,20,30,40,-1,-1,-1,-1\n")
    assert import_file("a.csv", first_frame=0).objects[0].keyframes == {4: (10, 20, 30, 40)}
    assert import_file("a.csv", first_frame=1).objects[0].keyframes == {3: (9, 19, 30, 40)}


def test_read_mot_asks_for_the_start_of_a_cvat_job(import_file, tmp_path):
    path = tmp_path / "job_7_annotations_mot 1.1.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("gt/gt.txt", "1,1,10,20,30,40,1,1,1.0\n")
        archive.writestr("gt/labels.txt", "fish")
    with pytest.raises(InputError, match="--start"):
        import_file(path)
    [item] = import_file(path, start=5).objects
    assert (item.keyframes, item.label) == ({5: (10, 20, 30, 40)}, "fish")
