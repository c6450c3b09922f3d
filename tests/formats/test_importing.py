import shutil

import pytest

from siamfc import InputError
from siamfc.formats.export import export
from siamfc.formats.importing import read_annotations
from siamfc.video.index import IndexedSource
from tests.formats.example import (
    FIRST_TRACK_BOXES,
    KEYFRAMES,
    LABEL,
    NAME,
    VISIBLE_FRAMES,
    assert_boxes_equal,
)


@pytest.mark.parametrize(
    "format_name, filename, keyframes, first_absence, name, label",
    [
        # Only CSV has a row for the lost frame, and distinguishes keyframes.
        ("csv", "out.csv", KEYFRAMES, (3, 5), NAME, LABEL),
        ("cvat", "out.xml", VISIBLE_FRAMES, (3, 6), NAME, LABEL),
        ("mot", "out.zip", VISIBLE_FRAMES, (3, 6), "", LABEL),
        ("jsonl", "out.jsonl", KEYFRAMES, (3, 5), NAME, LABEL),
        ("coco", "out.json", VISIBLE_FRAMES, (3, 6), NAME, LABEL),
        ("label-studio", "out.json", VISIBLE_FRAMES, (3, 6), NAME, LABEL),
        ("mot", "out.txt", VISIBLE_FRAMES, (3, 6), "", ""),
    ],
)
def test_read_annotations_reads_exports(
    export_example, import_file, format_name, filename, keyframes, first_absence, name, label
):
    first_object, second_object = import_file(export_example(format_name, filename)).objects
    assert_boxes_equal(first_object.keyframes, {frame: FIRST_TRACK_BOXES[frame] for frame in keyframes})
    assert first_object.absences == (first_absence, (8, 10))
    assert second_object.absences == ()
    assert (first_object.name, first_object.label) == (name, label)


def test_read_annotations_prefers_the_format_name_to_the_suffix(export_example, import_file):
    assert len(import_file(export_example("csv", "out.dat"), format_name="csv").objects) == 2


@pytest.mark.parametrize("format_name", ["cvat", "coco", "yolo"])
def test_read_annotations_finds_the_file_in_an_archive(export_example, import_file, tmp_path, format_name):
    filename = {"cvat": "annotations.xml", "coco": "instances.json", "yolo": "labels"}[format_name]
    export_example(format_name, f"task/{filename}")
    imported = import_file(shutil.make_archive(tmp_path / "task", "zip", tmp_path / "task"))
    assert sum(len(item.keyframes) for item in imported.objects) == 15


@pytest.mark.parametrize("format_name, filename", [("cvat", "out.xml"), ("mot", "out.zip")])
def test_read_annotations_converts_cvat_stored_pixels(anamorphic_annotations, tmp_path, format_name, filename):
    export(anamorphic_annotations, format_name, tmp_path / filename)
    imported = read_annotations(tmp_path / filename, IndexedSource(anamorphic_annotations.source))
    assert_boxes_equal(imported.objects[0].keyframes, FIRST_TRACK_BOXES)
    assert imported.counts["Boxes scaled from 480x360 to 640x360"] == 15


@pytest.mark.parametrize(
    "filename, content, expected_text",
    [
        ("a.csv", "frame,x,y,w\n", "header"),
        ("a.csv", "frame,x,y,w,h\n1,2,3,wide,5\n", "line 2: w must be a number"),
        ("a.csv", "frame,x,y,w,h\n1,2,5,3,4,5\n", "more cells"),
        ("a.csv", "frame,x,y,w,h\n10,2,3,4,5\n", "not among"),
        ("a.csv", "frame,x,y,w,h\n1,2,3,4,5\n1,2,3,4,6\n", "another box"),
        ("a.txt", "1,2,3,4\n", "MOT"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "DTDForbidden"),
        ("a.xml", "<annotations>", "ParseError"),
        ("a.xml", "<annotations><image/></annotations>", "not valid CVAT XML"),
        ("a.zip", "no archive", "not a zip"),
        ("a.xml", "<annotations/>", "no boxes"),
        ("a.csv", "frame,x,y,w,h\n1,0.2,0.3,0.1,0.1\n", "line 2: The box"),
        ("a.txt", "1,1,900,9,9,9\n", "no boxes .* outside the frame: 1"),
        ("a.json", "[1]", "neither COCO nor Label Studio"),
        ("a.json", '{"images": [{}]}', "not valid COCO"),
        ("a.jsonl", "[]", "line 1 is not a JSON object"),
        ("a.dat", "{}", "--from as one of: csv, jsonl, mot, cvat, coco, label-studio, yolo"),
    ],
)
def test_read_annotations_raises_input_error_for_invalid_file(import_file, filename, content, expected_text):
    with pytest.raises(InputError, match=expected_text):
        import_file(filename, content)
