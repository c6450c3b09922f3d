"""Writes the same two boxes, as white rectangles on black, in each dataset layout. Each writer returns its path."""

import json

import cv2
import numpy as np
from PIL import Image

from siamfc.train.data.layouts import read_tracks
from siamfc.train.tracking.object_pool import WeightedDataset
from siamfc.train.tracking.recipe import DatasetConfig
from tests.helpers.media import write_ground_truth, write_images

BOXES = [(30, 20, 40, 24), (36, 22, 40, 24)]


def render_mask(box, value=255):
    x, y, w, h = box
    mask = np.zeros((90, 120), np.uint8)
    mask[y : y + h, x : x + w] = value
    return mask


IMAGES = [cv2.cvtColor(render_mask(box), cv2.COLOR_GRAY2BGR) for box in BOXES]


def read_dataset(path):
    return WeightedDataset(DatasetConfig(path="."), read_tracks(path))


def format_xml_annotation(box, origin, extra_elements=""):
    x, y, w, h = box
    corners = {"xmin": x, "ymin": y, "xmax": x + w - 1, "ymax": y + h - 1}
    elements = "".join(f"<{name}>{value + origin}</{name}>" for name, value in corners.items())
    return f"<annotation><object>{extra_elements}<bndbox>{elements}</bndbox></object></annotation>"


def write_got10k(root):
    """The third frame is covered, and the val split must be ignored."""
    for split in ("train", "val"):
        directory = write_images(root / split / "a", [*IMAGES, IMAGES[0]])
        write_ground_truth(directory / "groundtruth.txt", [*BOXES, (1, 1, 50, 50)])
        (directory / "cover.label").write_text("8\n5\n0\n")
    return root


def write_otb(root):
    write_images(root / "A" / "img", IMAGES, "{:04d}.jpg")
    write_ground_truth(root / "A" / "groundtruth_rect.2.txt", BOXES, "\t")
    (root / "A" / "groundtruth_rect.1.txt").touch()
    return root


def write_vid(root):
    write_images(root / "Data/VID/train/part/a", IMAGES, "{:06d}.JPEG", 0)
    directory = root / "Annotations/VID/train/part/a"
    directory.mkdir(parents=True)
    for index, box in enumerate(BOXES):
        (directory / f"{index:06d}.xml").write_text(format_xml_annotation(box, 0, "<trackid>0</trackid>"))
    return root


def write_davis(root):
    for name in ("bear", "bear-val"):
        write_images(root / "JPEGImages/480p" / name, IMAGES, "{:05d}.jpg", 0)
        directory = root / "Annotations/480p" / name
        directory.mkdir(parents=True)
        for index, box in enumerate(BOXES):
            mask = Image.fromarray(render_mask(box, 1))
            mask.putpalette([0, 0, 0, 128, 0, 0])
            mask.save(directory / f"{index:05d}.png")
    (root / "ImageSets/2017").mkdir(parents=True)
    (root / "ImageSets/2017/train.txt").write_text("bear\n")
    return root


def write_voc(root):
    write_images(root / "JPEGImages", IMAGES, "{}.jpg", 0)
    (root / "Annotations").mkdir()
    for index, box in enumerate(BOXES):
        (root / "Annotations" / f"{index}.xml").write_text(format_xml_annotation(box, 1))
    return root


def write_coco(root):
    write_images(root / "train2017", IMAGES, "{}.jpg", 0)
    images = [{"id": 7 + index, "file_name": f"{index}.jpg"} for index in range(len(BOXES))]
    annotations = [{"image_id": 7 + index, "bbox": box} for index, box in enumerate(BOXES)]
    annotations.append({"image_id": 7, "bbox": (0, 0, 50, 50), "iscrowd": 1})
    path = root / "annotations/instances_train2017.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


def write_masks(root):
    """Each mask also has a smaller component, which must be ignored."""
    write_images(root / "images", IMAGES, "{}.jpg")
    write_images(root / "masks", [render_mask(box) | render_mask((100, 70, 9, 9)) for box in BOXES], "{}.png")
    return root
