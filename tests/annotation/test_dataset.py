import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from siamfc import InputError
from siamfc.annotation import Project, Workspace, build_dataset
from siamfc.annotation.dataset.splitting import UsableFrames, split_frames
from siamfc.formats.export import ExportCancelledError
from tests.annotation.scripted import ScriptedTracker, get_frame_index, write_numbered_frames
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import write_images

FRAME_COUNT = 5
# Two of the videos have the same name.
LABELS_BY_VIDEO = {"a": "zebra", "b": "ant", "c": "ant", "day 2/a": "zebra"}


@pytest.fixture(scope="module")
def videos_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    for name in LABELS_BY_VIDEO:
        (directory / name).parent.mkdir(exist_ok=True)
        write_numbered_frames(directory / name, FRAME_COUNT)
    workspace = Workspace([directory])
    for index, label in enumerate(LABELS_BY_VIDEO.values()):
        with workspace.open_project(index) as project:
            project.add(0, (10, 10, 20, 20), label=label)
            project.track(ScriptedTracker)
    return directory


def list_frame_indices(directory, split="*"):
    return sorted(int(path.stem[-6:]) for path in directory.glob(f"images/{split}/*.jpg"))


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["yolo", "coco"])
def test_dataset_loads_in_supervision(videos_directory, tmp_path, format_name):
    from supervision import DetectionDataset

    result = run_cli_in_process("dataset", videos_directory, "--format", format_name, "--val", 0.5, "--out", tmp_path)
    assert [line.split() for line in result.stdout.splitlines()[1:4]] == [
        ["0", "zebra", "5", "5"],
        ["1", "ant", "5", "5"],
        ["Images", "10", "10"],
    ]
    videos = []
    for split in ("train", "val"):
        if format_name == "yolo":
            names = (f"images/{split}", f"labels/{split}", "data.yaml")
            dataset = DetectionDataset.from_yolo(*(str(tmp_path / name) for name in names))
        else:
            dataset = DetectionDataset.from_coco(
                f"{tmp_path}/{split}", f"{tmp_path}/annotations/instances_{split}.json"
            )
        assert dataset.classes == ["zebra", "ant"]
        for path, image, detections in dataset:
            assert detections.xyxy[0, 0] == pytest.approx(10 + get_frame_index(image), abs=0.01)
            assert detections.class_id.tolist() == [0 if Path(path).name.startswith("a") else 1]
        videos += {Path(path).stem[:-7] for path in dataset.image_paths}
    assert sorted(videos) == ["a", "a-2", "b", "c"]


def test_coco_dataset_has_unique_ids(videos_directory, tmp_path):
    build_dataset([videos_directory], tmp_path, "coco", 0, class_names=["ant", "bee", "zebra"])
    coco = COCO(tmp_path / "annotations/instances_train.json")
    assert len(coco.imgs) == len(coco.anns) == 4 * FRAME_COUNT
    assert len({instance["track_id"] for instance in coco.anns.values()}) == 4
    assert {instance["category_id"] for instance in coco.anns.values()} == {1, 3}
    assert json.loads((tmp_path / "annotations/instances_val.json").read_text())["images"] == []


def test_single_video_is_split_by_span_and_keeps_the_shared_ids(videos_directory, tmp_path):
    build_dataset([videos_directory / "b.siamfc"], tmp_path, val_fraction=0.4)
    first_index, last_index = list_frame_indices(tmp_path, "val")
    assert last_index == first_index + 1
    assert list_frame_indices(tmp_path) == list(range(FRAME_COUNT))
    expected = {"train": "images/train", "val": "images/val", "nc": 2, "names": ["zebra", "ant"]}
    assert yaml.safe_load((tmp_path / "data.yaml").read_text()) == expected


@pytest.mark.parametrize(
    "options, expected_indices",
    [({}, [0, 1, 2, 3, 4, 5, 8, 9]), ({"every": 3}, [0, 3, 9]), ({"reviewed_only": True}, [0, 3, 4])],
)
def test_dataset_leaves_out_lost_and_untracked_frames(tmp_path, numbered_frames, options, expected_indices):
    with Project(tmp_path / "a.siamfc", numbered_frames) as project:
        project.mark_absent(project.add(0, (10, 10, 20, 20)), start=10)
        project.track(lambda: ScriptedTracker(lost_indices=(6, 7)))
        project.set_range(0, "reviewed", 3, 5)
        project.end_absence(0, 10)
    summary = build_dataset([project.path], tmp_path / "out", **options)
    assert list_frame_indices(tmp_path / "out") == expected_indices
    assert sum(summary.image_counts.values()) == len(list(tmp_path.glob("out/labels/*/*"))) == len(expected_indices)


def test_near_duplicates_are_dropped_until_the_object_changes(tmp_path):
    images = np.random.default_rng(0).normal(100, 6, (6, 120, 200, 3)).astype(np.uint8)
    images[4:, 10:30, 10:20] = 200
    with Project(tmp_path / "a.siamfc", write_images(tmp_path / "frames", images)) as project:
        project.set_range(project.add(0, (10, 10, 20, 20)), "interpolated", 0, 6)
    build_dataset([project.path], tmp_path / "out", val_fraction=0, drop_duplicates=True)
    assert list_frame_indices(tmp_path / "out") == [0, 4]


@pytest.mark.parametrize(
    "options, expected_error",
    [
        ({"val_fraction": 1}, "below 1"),
        ({"format_name": "csv"}, "yolo or coco"),
        ({"class_names": ["ant"]}, "lack zebra"),
        ({"should_stop": iter([False] * 6 + [True]).__next__}, "cancelled"),
    ],
)
def test_rejected_or_cancelled_dataset_leaves_nothing(videos_directory, tmp_path, options, expected_error):
    with pytest.raises(ExportCancelledError if "should_stop" in options else InputError, match=expected_error):
        build_dataset([videos_directory], tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.integers(1, 50), min_size=2, max_size=9), st.floats(0.01, 0.99), st.integers(0, 9))
def test_split_by_video_fills_both_splits_in_any_order(sizes, val_fraction, seed):
    projects = [UsableFrames(Path(str(index)), np.ones(size, bool), {"a"}) for index, size in enumerate(sizes)]
    splits = [list(masks) for masks in split_frames(projects, val_fraction, seed)]
    assert {split for [split] in splits} == {"train", "val"}
    assert splits[::-1] == [list(masks) for masks in split_frames(projects[::-1], val_fraction, seed)]


def test_batch_writes_one_set_and_keeps_it_when_nothing_changed(tmp_path, images):
    for name in "ab":
        write_images(tmp_path / name, images[:2])
    (tmp_path / "list.csv").write_text("video,x,y,w,h,label\na,9,9,40,40,zebra\nb,9,9,40,40,ant\n")
    for _ in range(2):
        run_cli_in_process(
            "batch", tmp_path / "list.csv", "--format", "yolo", "--out", tmp_path / "out", "--workers", 1
        )
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["a.siamfc", "b.siamfc", "dataset", "siamfc-classes.json"]
    class_ids = {path.name: path.read_text()[0] for path in tmp_path.glob("out/dataset/labels/*/*_000000.txt")}
    assert class_ids == {"a_000000.txt": "1", "b_000000.txt": "0"}
