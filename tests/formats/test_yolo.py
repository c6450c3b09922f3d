from pathlib import Path

import cv2
import pytest

from siamfc import InputError
from tests.formats.example import LABEL, assert_boxes_equal

TRACK_IDS_BY_CLASS = (0, 4)


@pytest.mark.slow
def test_yolo_export_loads_in_supervision(export_example, images):
    from supervision import DetectionDataset

    directory = export_example("yolo")
    dataset = DetectionDataset.from_yolo(
        *(str(directory / name) for name in ("images/train", "labels/train", "data.yaml"))
    )
    assert dataset.classes == [LABEL, "other"]
    boxes = {}
    for path, image, detections in dataset:
        frame_index = int(Path(path).stem[-6:])
        assert cv2.absdiff(image, images[frame_index]).mean() < 4
        for (left, top, right, bottom), class_id in zip(detections.xyxy, detections.class_id, strict=True):
            boxes[frame_index, TRACK_IDS_BY_CLASS[class_id]] = (left, top, right - left, bottom - top)
    assert_boxes_equal(boxes)


@pytest.mark.parametrize(
    "line",
    ["1 .5 .5 .25 .5", "1 .5 .5 .25 .5 7", "1 .5 .5 .25 .5 0.9", "1 .5 .5 .25 .5 0.9 7", "1 .375 .25 .625 .25 .5 .75"],
)
def test_read_yolo_reads_boxes_tracks_and_polygons(import_file, tmp_path, line):
    (tmp_path / "frame_000003.txt").write_text(line)
    [item] = import_file("data.yaml", "names: {0: yes, 1: no}").objects
    assert (item.keyframes, item.label) == ({3: (240, 90, 160, 180)}, "no")


def test_read_yolo_rejects_pixel_coordinates(import_file, tmp_path):
    (tmp_path / "frame_000003.txt").write_text("0 100 100 30 40")
    with pytest.raises(InputError, match="line 1: expected"):
        import_file(tmp_path)


def test_read_yolo_finds_the_classes_of_a_label_directory(export_example, import_file):
    objects = import_file(export_example("yolo") / "labels/train").objects
    assert {item.label for item in objects} == {LABEL, "other"}
