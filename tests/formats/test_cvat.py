import pytest

from siamfc import InputError
from siamfc.formats.export import export
from tests.formats.example import LABEL, NAME, assert_boxes_equal, get_count

DATUMARO_PROGRAM = """
import json, sys, datumaro
dataset = datumaro.Dataset.import_from(sys.argv[1], "cvat")
labels = dataset.categories()[datumaro.AnnotationType.label]
print(json.dumps([
    box.attributes
    | {"frame": item.attributes["frame"], "label": labels[box.label].name, "box": [*map(float, box.get_bbox())]}
    for item in dataset for box in item.annotations
]))"""


@pytest.mark.slow
def test_cvat_export_loads_in_datumaro(export_example, run_external_reader):
    rows = run_external_reader("datumaro", DATUMARO_PROGRAM, export_example("cvat"))
    assert_boxes_equal({(row["frame"], row["track_id"]): row["box"] for row in rows if not row["outside"]})
    assert sorted(row["frame"] for row in rows if row["outside"]) == [3, 8]
    assert all(row["keyframe"] for row in rows)
    assert {(row["name"], row["label"]) for row in rows} == {(NAME, LABEL), ("Dory", "other")}


BOX = 'xtl="110" ytl="100" xbr="210" ybr="130"'


def format_file(body, metadata=""):
    return f"<annotations><meta>{metadata}</meta>{body}</annotations>"


def format_track(shapes, attributes='id="0"'):
    return f'<track {attributes} label="face">{shapes}</track>'


def test_cvat_export_uses_the_stored_size(anamorphic_annotations, tmp_path):
    export(anamorphic_annotations, "cvat", tmp_path / "a.xml")
    text = (tmp_path / "a.xml").read_text("utf-8")
    assert "<width>480</width>" in text
    assert 'xtl="225.00" ytl="80.00" xbr="262.50" ybr="140.00"' in text


@pytest.mark.parametrize(
    "shape, expected_box",
    [
        (f'<box frame="0" {BOX} rotation="90"/>', (145, 65, 30, 100)),
        ('<polygon frame="0" points="10,20;50,25;30,60"/>', (10, 20, 40, 40)),
        ('<ellipse frame="0" cx="50" cy="60" rx="20" ry="10" rotation="90"/>', (40, 40, 20, 40)),
        ('<mask frame="0" rle="0, 12" left="5" top="6" width="3" height="4"/>', (5, 6, 3, 4)),
    ],
)
def test_read_cvat_converts_shapes_to_bounding_boxes(import_file, shape, expected_box):
    imported = import_file("a.xml", format_file(format_track(shape)))
    assert_boxes_equal(imported.objects[0].keyframes, {0: expected_box})
    assert get_count(imported, "bounding boxes") == 1


def test_read_cvat_scales_and_ends_the_tracks_of_a_job(import_file):
    job = "<job><start_frame>2</start_frame><stop_frame>5</stop_frame></job>"
    size = "<original_size><width>1280</width><height>720</height></original_size>"
    imported = import_file("a.xml", format_file(format_track(f'<box frame="3" {BOX}/>'), job + size))
    [item] = imported.objects
    assert (item.keyframes, item.absences) == ({3: (55, 50, 50, 15)}, ((0, 3), (6, 10)))
    assert get_count(imported, "scaled from 1280x720") == 1


def test_read_cvat_selects_the_task_of_the_video(import_file):
    tasks = "".join(
        f"<task><id>{task_id}</id><size>{size}</size><source>{source}</source></task>"
        for task_id, size, source in [(1, 20, "other.mp4"), (2, 10, "my clip.mp4")]
    )
    tracks = format_track(f'<box frame="0" {BOX}/>', 'id="0" task_id="1"')
    tracks += format_track(f'<box frame="23" {BOX}/>', 'id="1" task_id="2"')
    text = format_file(tracks, f"<project><tasks>{tasks}</tasks></project>")
    imported = import_file("a.xml", text)
    assert [list(item.keyframes) for item in imported.objects] == [[3]]
    assert get_count(imported, "other tasks") == 1
    with pytest.raises(InputError, match="which of the 2 tasks"):
        import_file("a.xml", text.replace("my clip", "third"))


def test_read_cvat_reads_images(import_file):
    shapes = {2: f'<box label="face" {BOX}/><tag label="day"/>', 3: f'<box label="face" {BOX}/>', 4: ""}
    images = "".join(
        f'<image id="{frame}" name="frame_{frame:06d}" width="640" height="360">{shape}</image>'
        for frame, shape in shapes.items()
    )
    imported = import_file("a.xml", format_file(images))
    [item] = imported.objects
    assert (list(item.keyframes), item.absences, item.label) == ([2, 3], ((4, 5),), "face")
    assert get_count(imported, "<tag>") == 1
