import pytest

from tests.formats.example import LABEL, assert_boxes_equal, get_count

SDK_PROGRAM = """
import json, sys
from label_studio_sdk.label_interface import LabelInterface
from label_studio_sdk.label_interface.control_tags import VideoRectangleValue
[task] = json.load(open(sys.argv[1]))
config = LabelInterface(task["meta"]["label_config"])
config.validate()
results = task["annotations"][0]["result"]
assert all(config.validate_region(result) for result in results)
assert {result["value"]["labels"][0] for result in results} == set(config.get_control("labels").labels)
print(json.dumps([result["value"] for result in results if VideoRectangleValue(**result["value"])]))"""
PIXELS_PER_PERCENT = {"x": 6.4, "y": 3.6, "width": 6.4, "height": 3.6}


@pytest.mark.slow
def test_label_studio_export_validates_in_its_sdk(export_example, run_external_reader):
    first_region, second_region = run_external_reader("label-studio-sdk", SDK_PROGRAM, export_example("label-studio"))
    boxes = {}
    for track_id, region in ((0, first_region), (4, second_region)):
        for step in region["sequence"]:
            boxes[step["frame"] - 1, track_id] = [step[key] * scale for key, scale in PIXELS_PER_PERCENT.items()]
    assert_boxes_equal(boxes)
    assert [step["frame"] - 1 for step in first_region["sequence"] if not step["enabled"]] == [2, 7]
    assert first_region["labels"] == [LABEL]


def make_task(data, region_type, value):
    return {"data": data, "annotations": [{"result": [{"id": "a", "type": region_type, "value": value}]}]}


def test_read_label_studio_converts_the_configured_frame_rate(import_file, annotations):
    frame_rate = 2 * float(annotations.source.frame_rate)
    box = {"x": 10, "y": 10, "width": 10, "height": 10}
    sequence = [box | {"frame": frame, "time": frame / frame_rate, "enabled": frame < 13} for frame in (5, 13)]
    tasks = [
        make_task(
            {"video": f"/data/upload/1/0123abcd-{name}"}, "videorectangle", {"sequence": sequence, "labels": [name]}
        )
        for name in ("other.mp4", "my_clip.mp4")
    ]
    imported = import_file("a.json", tasks)
    [item] = imported.objects
    assert (list(item.keyframes), item.absences, item.label) == ([2, 6], ((0, 2), (7, 10)), "my_clip.mp4")
    assert (get_count(imported, "frames a second"), get_count(imported, "Tasks left out")) == (2, 1)


def test_read_label_studio_rotates_a_rectangle_about_its_corner(import_file):
    value = {"x": 50, "y": 50, "width": 10, "height": 10, "rotation": 90, "rectanglelabels": ["fish"]}
    [item] = import_file("a.json", [make_task({"image": "/data/frame_000004.jpg"}, "rectanglelabels", value)]).objects
    assert_boxes_equal(item.keyframes, {4: (284, 180, 36, 64)})
    assert item.label == "fish"
