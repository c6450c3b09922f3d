import pytest
from pycocotools.coco import COCO

from siamfc import InputError
from tests.formats.example import EXPECTED_BOXES, LABEL, assert_boxes_equal, get_count

DATUMARO_PROGRAM = """
import json, sys, datumaro
dataset = datumaro.Dataset.import_from(sys.argv[1], "coco_instances")
print(json.dumps([
    box.attributes | {"item": item.id, "box": [*map(float, box.get_bbox())]}
    for item in dataset for box in item.annotations
]))"""


@pytest.mark.parametrize("every", [1, 3])
def test_coco_export_loads_in_pycocotools(export_example, every):
    coco = COCO(export_example("coco", every=every))
    boxes = {
        (coco.imgs[instance["image_id"]]["frame_id"], instance["track_id"]): instance["bbox"]
        for instance in coco.anns.values()
    }
    expected_boxes = {(frame, track_id): box for (frame, track_id), box in EXPECTED_BOXES.items() if frame % every == 0}
    assert_boxes_equal(boxes, expected_boxes)
    assert coco.cats[coco.anns[1]["category_id"]]["name"] == LABEL


@pytest.mark.parametrize("every", [1, 3])
def test_coco_export_names_the_images_of_the_frames_export(export_example, every):
    coco = COCO(export_example("coco", every=every))
    filenames = sorted(path.name for path in export_example("frames", every=every).glob("*.jpg"))
    assert filenames == [image["file_name"] for image in coco.imgs.values()]


@pytest.mark.slow
def test_coco_export_has_what_cvat_requires_of_tracks(export_example, run_external_reader):
    export_example("frames", "images/a")
    rows = run_external_reader("datumaro", DATUMARO_PROGRAM, export_example("coco", "annotations/instances_a.json"))
    frame_indices = {f"frame_{index:06d}": index for index in range(10)}
    assert_boxes_equal({(frame_indices[row["item"]], row["track_id"]): row["box"] for row in rows})
    assert all(row["keyframe"] is True for row in rows)


def make_dataset(filenames):
    return {
        "images": [{"id": name, "file_name": name, "width": 320, "height": 180} for name in filenames],
        "annotations": [{"image_id": name, "category_id": 1, "bbox": [10, 20, 30, 40]} for name in filenames],
        "categories": [{"id": 1, "name": "fish"}],
    }


def test_read_coco_selects_and_scales_the_images_of_the_video(import_file):
    imported = import_file("a.json", make_dataset(["other_000001.jpg", "my_clip_000002.jpg"]))
    [item] = imported.objects
    assert (item.keyframes, item.absences, item.label) == ({2: (20, 40, 60, 80)}, (), "fish")
    assert get_count(imported, "Images left out") == 1


def test_read_coco_asks_for_the_first_frame_of_other_names(import_file):
    with pytest.raises(InputError, match="--first-frame"):
        import_file("a.json", make_dataset(["img1/0003.jpg"]))
    assert list(import_file("a.json", first_frame=1).objects[0].keyframes) == [2]
