from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from siamfc import Box, InputError
from siamfc.annotation import Project, build_dataset
from siamfc.benchmarks.masks import compute_mask_iou
from siamfc.formats.export import export
from siamfc.segmentation import Segment, Segmenter
from tests.helpers.cli import run_cli_in_process
from tests.helpers.shapes import render_ellipse
from tests.regression.record import read_video_frames

FRAMES, MASKS, BOXES = zip(*(render_ellipse((150 + 4 * index, 110)) for index in range(3)), strict=True)
BOX_TEXT = ",".join(map(str, BOXES[0]))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    directory = tmp_path_factory.mktemp("masks") / "clip"
    directory.mkdir()
    for index, frame in enumerate(FRAMES):
        cv2.imwrite(str(directory / f"{index}.png"), frame)
    return directory


@pytest.fixture(scope="module")
def labels(source):
    with Project(source.with_suffix(".siamfc"), source) as project:
        project.add(0, BOXES[0], name="Zoë", label="ball")
        project.track()
        return project.labels()


def assert_masks_match(masks, expected_masks=MASKS):
    assert (
        min(compute_mask_iou(mask > 0, expected) for mask, expected in zip(masks, expected_masks, strict=True)) > 0.85
    )


def read_coco_masks(path):
    dataset = COCO(path)
    return [dataset.annToMask(instance) for instance in dataset.anns.values()]


def test_coco_masks_load_in_pycocotools(labels, tmp_path):
    export(labels, "coco-masks", tmp_path / "out.json")
    masks = read_coco_masks(tmp_path / "out.json")
    assert_masks_match(masks)
    for mask, instance in zip(masks, COCO(tmp_path / "out.json").anns.values(), strict=True):
        assert instance["bbox"] == pytest.approx(cv2.boundingRect(np.ascontiguousarray(mask)), abs=1)
        assert instance["area"] == pytest.approx(mask.sum(), rel=0.03)


def test_coco_masks_keep_holes_and_parts(labels, tmp_path, monkeypatch):
    mask = np.zeros((240, 320), bool)
    mask[20:80, 30:90] = mask[100:120, 50:70] = True
    mask[40:60, 50:70] = False
    box = Box(30, 20, 60, 100)
    monkeypatch.setattr(Segmenter, "segment_boxes", lambda *_: [Segment(box, 1, mask[box.slices], mask.shape)])
    export(labels, "coco-masks", tmp_path / "out.json")
    assert np.array_equal(read_coco_masks(tmp_path / "out.json")[0], mask)


def test_object_without_a_mask_fills_its_box(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(Segmenter, "segment_boxes", lambda *_: [Segment.create_empty(BOXES[0], (240, 320))])
    export(labels, "coco-masks", tmp_path / "out.json")
    mask = read_coco_masks(tmp_path / "out.json")[0]
    assert mask[BOXES[0].slices].all()
    assert mask.sum() == BOXES[0].w * BOXES[0].h


@pytest.mark.slow
def test_polygon_exports_load_in_supervision(labels, tmp_path):
    from supervision import DetectionDataset

    export(labels, "yolo-masks", tmp_path / "yolo")
    export(labels, "coco-masks", tmp_path / "coco")
    yolo_paths = (str(tmp_path / "yolo" / name) for name in ("images/train", "labels/train", "data.yaml"))
    coco_paths = (str(tmp_path / "coco" / name) for name in ("images/default", "annotations/instances_default.json"))
    for dataset in (DetectionDataset.from_yolo(*yolo_paths), DetectionDataset.from_coco(*coco_paths, force_masks=True)):
        assert dataset.classes == ["ball"]
        assert_masks_match([dataset.annotations[path].mask[0] for path in sorted(dataset.image_paths)])


def test_training_set_has_masks(labels, source, tmp_path):
    build_dataset([source.with_suffix(".siamfc")], tmp_path / "set", "coco-masks", val_fraction=0)
    assert_masks_match(read_coco_masks(tmp_path / "set/annotations/instances_train.json"))


def test_davis_has_palette_pngs_in_which_the_smaller_object_is_on_top(labels, tmp_path):
    [track] = labels.tracks
    whole_frame = replace(track, id=7, boxes=np.tile((60.0, 30, 200, 170), (3, 1)))
    export(replace(labels, tracks=[track, whole_frame]), "davis", tmp_path / "out")
    images = [Image.open(tmp_path / f"out/Annotations/clip/0000{index}.png") for index in range(3)]
    assert images[0].getpalette()[:15] == [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128]
    assert_masks_match([np.asarray(image) == 1 for image in images])


def test_davis_rejects_too_many_objects(labels, tmp_path):
    tracks = [replace(labels.tracks[0], id=index) for index in range(255)]
    with pytest.raises(InputError, match="up to 254"):
        export(replace(labels, tracks=tracks), "davis", tmp_path / "out")


def test_benchmarks_score_the_projects_own_exports(labels, tmp_path):
    export(labels, "davis", tmp_path / "davis")
    export(labels, "otb", tmp_path / "otb")
    for command, directory_name in (("masks", "davis"), ("selection", "otb")):
        output = run_cli_in_process("bench", command, tmp_path / directory_name, "--out", tmp_path / "results").stdout
        [mean_row] = [line.split() for line in output.splitlines() if line.startswith(" mean")]
        assert float(mean_row[1]) > 0.85
        assert (tmp_path / f"results/{command}.json").exists()
    assert "Found no video" in run_cli_in_process("bench", "masks", tmp_path / "otb").stderr


@pytest.mark.parametrize("options", [["--format", "video-masks", "--out"], ["--masks", "--video"]])
def test_drawn_video_tints_the_mask(source, tmp_path, options):
    path = tmp_path / "out.mp4"
    completed_process = run_cli_in_process("track", source, "--box", BOX_TEXT, *options, path)
    assert completed_process.returncode == 0, completed_process.stderr
    is_changed = cv2.absdiff(read_video_frames(path)[2], FRAMES[2]).max(2) > 12
    inner_box = BOXES[2].scale_about_center(0.85).slices
    assert compute_mask_iou(is_changed[inner_box], MASKS[2][inner_box]) > 0.8
