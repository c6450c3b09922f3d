import json

import pytest

from siamfc import InputError
from siamfc.formats.csv_rows import read_track_rows
from tests.formats.example import LABEL, NAME, assert_boxes_equal, get_count
from tests.helpers.cli import parse_rows


def collect_visible_boxes(rows):
    return {(row["frame"], row["id"]): [row[column] for column in "xywh"] for row in rows if not row["lost"]}


def test_csv_export_has_boxes_and_escaped_names(export_example):
    rows = parse_rows(export_example("csv").read_text("utf-8"))
    assert_boxes_equal(collect_visible_boxes(rows))
    assert (rows[0]["name"], rows[0]["label"]) == ("'" + NAME, LABEL)


def test_jsonl_export_has_boxes_and_unescaped_names(export_example):
    rows = [json.loads(line) for line in export_example("jsonl").read_text().splitlines()]
    assert_boxes_equal(collect_visible_boxes(rows))
    assert rows[0]["name"] == NAME


def test_read_track_rows_parses_an_export(export_example):
    rows = list(read_track_rows(export_example("csv")))
    assert_boxes_equal({(row.frame_index, int(row.track_id)): row.box for row in rows if not row.lost})
    assert (rows[0].name, rows[0].label, rows[0].score, rows[0].is_keyframe) == (NAME, LABEL, 0.75, True)


def test_read_track_rows_defaults_optional_columns(tmp_path):
    (tmp_path / "a.csv").write_text("frame,x,y,w,h\n3,1,2,3,4\n")
    [row] = read_track_rows(tmp_path / "a.csv")
    assert (row.track_id, row.score, row.lost, row.is_keyframe) == ("0", 1, False, True)


def test_track_row_parses_its_box_only_on_access(tmp_path):
    (tmp_path / "a.csv").write_text("frame,x,y,w,h,lost\n3,,,,,1\n")
    [row] = read_track_rows(tmp_path / "a.csv")
    assert row.lost
    with pytest.raises(InputError, match="line 2: x must be a number"):
        _ = row.box


FOUR_KEYFRAMES = "frame,x,y,w,h\n" + "".join(f"{frame},10,20,30,40\n" for frame in (0, 1, 2, 9))


def test_read_csv_leaves_the_gaps_of_a_plain_file_to_tracking(import_file):
    imported = import_file("a.csv", FOUR_KEYFRAMES)
    assert imported.objects[0].absences == ()
    assert get_count(imported, "left to tracking (--gaps absent") == 6


def test_read_csv_reads_gaps_as_absences_on_request(import_file):
    assert import_file("a.csv", FOUR_KEYFRAMES, gaps="absent").objects[0].absences == ((3, 9),)


def test_read_csv_marks_nothing_absent_in_a_file_of_tracks(import_file):
    rows = "".join(f"{frame},0,0,10,20,30,40,0.9,{int(frame == 5)}\n" for frame in range(4, 8))
    [item] = import_file("a.csv", "frame,time,id,x,y,w,h,score,lost\n" + rows).objects
    assert (list(item.keyframes), item.absences) == ([4, 6, 7], ())


def test_read_csv_does_not_read_skipped_frames_as_absences(export_example, import_file):
    first_object, second_object = import_file(export_example("csv", every=3)).objects
    assert (first_object.absences, second_object.absences) == (((3, 4), (9, 10)), ())


def test_read_csv_makes_an_object_of_each_label(import_file):
    objects = import_file("a.csv", "frame,x,y,w,h,label\n0,1,1,9,9,cat\n3,90,1,9,9,dog\n6,40,1,9,9,cat\n").objects
    assert [(item.label, list(item.keyframes)) for item in objects] == [("cat", [0, 6]), ("dog", [3])]


def test_read_csv_separates_boxes_of_one_label_on_one_frame(import_file):
    objects = import_file("a.csv", "frame,x,y,w,h,label\n0,1,1,9,9,cat\n0,90,1,9,9,cat\n1,91,1,9,9,cat\n").objects
    assert [list(item.keyframes) for item in objects] == [[0], [0, 1]]
