"""The layouts that have classes, identities or instance masks: YOLO, MOT, Market-1501 and VOC's segmentation."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from siamfc import InputError
from siamfc.train.data.layouts import read_tracks


def write_image(path, size=(100, 50), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size).save(path, exif=exif)


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("pattern", ["{}", "{}/train2017", "train/{}"])
def test_yolo_boxes_and_polygons_are_scaled_to_the_displayed_image(tmp_path, pattern):
    write_image(tmp_path / pattern.format("images") / "a.jpg", (50, 100), orientation=6)
    write_text(tmp_path / pattern.format("labels") / "a.txt", "3 0.5 0.4 0.2 0.4\n\n7 0.1 0.2 0.3 0.2 0.2 0.8\n")
    write_text(tmp_path / pattern.format("labels") / "classes.txt", "fish\n")
    tracks = read_tracks(tmp_path)
    assert [track.class_id for track in tracks] == ["3", "7"]
    np.testing.assert_allclose([track.boxes[0] for track in tracks], [[40, 10, 20, 20], [10, 10, 20, 30]])


@pytest.mark.parametrize(("name", "expected_text"), [("a.txt", "a.txt, line 1: expected"), ("b.txt", "has no image")])
def test_invalid_yolo_label_raises_input_error(tmp_path, name, expected_text):
    write_image(tmp_path / "images" / "a.jpg")
    write_text(tmp_path / "labels" / name, "0 0.5 0.5\n")
    with pytest.raises(InputError, match=expected_text):
        read_tracks(tmp_path)


def test_mot_omits_ignored_and_occluded_rows(tmp_path):
    video_directory = tmp_path / "train" / "street"
    for frame_number in (1, 2, 3):
        write_image(video_directory / "img1" / f"{frame_number:06d}.jpg")
    rows = ["3,1,13,6,20,30,1,1,1", "1,1,11,6,20,30,1,1,0.9", "2,1,12,6,20,30,1,1,0.2", "1,2,50,6,20,30,0,7,1"]
    write_text(video_directory / "gt" / "gt.txt", "\n".join(rows))
    [track] = read_tracks(tmp_path)
    assert [path.name for path in track.image_paths] == ["000001.jpg", "000003.jpg"]
    assert track.boxes.tolist() == [[10, 5, 20, 30], [12, 5, 20, 30]]


def test_mot_frame_outside_the_video_raises_input_error(tmp_path):
    write_image(tmp_path / "img1" / "1.jpg")
    write_text(tmp_path / "gt" / "gt.txt", "0,1,11,6,20,30")
    with pytest.raises(InputError, match="labels frame 0"):
        read_tracks(tmp_path)


def test_identities_are_grouped_by_file_name(tmp_path):
    for name in ("0002_c1", "0002_c2", "0007_c1", "0000_c1", "-1_c1"):
        write_image(tmp_path / "bounding_box_train" / f"{name}.jpg", (64, 128))
    tracks = read_tracks(tmp_path)
    assert [[path.stem for path in track.image_paths] for track in tracks] == [["0002_c1", "0002_c2"], ["0007_c1"]]
    assert all(track.is_tight_crop for track in tracks)


def test_voc_instance_ids_count_difficult_objects(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    objects = f"<object><difficult>1</difficult>{box}</object><object>{box}<part>{box}</part></object>"
    write_text(tmp_path / "Annotations" / "a.xml", f"<annotation>{objects}</annotation>")
    write_image(tmp_path / "JPEGImages" / "a.jpg")
    write_image(tmp_path / "SegmentationObject" / "a.png")
    assert [track.instance_id for track in read_tracks(tmp_path)] == [2, 0]
