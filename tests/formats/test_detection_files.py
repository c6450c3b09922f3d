import json

import numpy as np
import pytest
import supervision as sv

from siamfc import InputError
from siamfc.formats.detection_files import read_detections
from siamfc.geometry.boxes import compute_iou
from siamfc.pipeline import track_video
from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source
from tests.helpers.cli import assert_single_line_error, parse_boxes, parse_rows, run_cli_in_process
from tests.helpers.media import write_video

# Each file has this box with a confidence of 0.75 on these frames of 12.
BOX = (64, 36, 128, 72)
FRAME_INDICES = (1, 4)


@pytest.fixture(scope="module")
def video(tmp_path_factory, images):
    return write_video(tmp_path_factory.mktemp("video") / "my clip.mp4", images[:12])


def write_mot(directory):
    (directory / "det.txt").write_text(
        "".join(f"{index + 1},-1,65,37,128,72,0.75,-1,-1,-1\n" for index in FRAME_INDICES)
    )
    return directory / "det.txt", ""


def write_ultralytics_labels(directory):
    for index in FRAME_INDICES:
        (directory / f"my clip_{index + 1}.txt").write_text("2 0.2 0.2 0.2 0.2 0.75\n")
    return directory, "class 2"


def write_coco_results(directory, make_id=lambda index: index + 1):
    results = [{"image_id": make_id(index), "category_id": 2, "bbox": BOX, "score": 0.75} for index in FRAME_INDICES]
    (directory / "results.json").write_text(json.dumps(results))
    return directory / "results.json", "class 2"


def write_named_coco_results(directory):
    return write_coco_results(directory, lambda index: f"frame_{index:06d}")


def write_supervision_csv(directory):
    data = {"class_name": np.array(["=fish"])}
    detections = sv.Detections(np.array([[64, 36, 192, 108]]), None, np.array([0.75]), np.array([2]), data=data)
    with sv.CSVSink(str(directory / "sink.csv")) as sink:
        for index in FRAME_INDICES:
            sink.append(detections, {"frame_index": index})
    return directory / "sink.csv", "=fish"


def write_spreadsheet_csv(directory):
    rows = "".join(f"{index};64;36;128;72;0,75;Möwe\r\n\r\n" for index in FRAME_INDICES)
    (directory / "boxes.csv").write_text(f"Boxes\r\nFrame;X;Y;W;H;Confidence;Label\r\n{rows}", "utf-16")
    return directory / "boxes.csv", "Möwe"


WRITERS = [
    write_mot,
    write_ultralytics_labels,
    write_coco_results,
    write_named_coco_results,
    write_supervision_csv,
    write_spreadsheet_csv,
]


@pytest.mark.parametrize("write_file", WRITERS)
def test_file_keeps_frames_boxes_classes_and_confidences(video, tmp_path, write_file):
    path, expected_label = write_file(tmp_path)
    table = read_detections(path, IndexedSource(open_source(video)))
    # The detector is assumed to have gone on at its interval, and to have found nothing.
    assert table.frame_indices == [1, 4, 7, 10]
    assert (table.get_detections(2), table.get_detections(7)) == (None, [])
    for frame_index in FRAME_INDICES:
        [detection] = table.get_detections(frame_index)
        assert (detection.box, detection.confidence, detection.class_name) == (pytest.approx(BOX), 0.75, expected_label)


@pytest.mark.parametrize(
    "filename, text, expected_text",
    [
        ("det.txt", "", "no detections"),
        ("det.txt", "99,-1,1,1,9,9,0.5", "12 frames"),
        ("sink.csv", "x_min,y_min,x_max,y_max\n1,1,9,9", "custom_data"),
        ("results.json", '[{"image_id": 1}]', "bbox"),
        ("boxes.xml", "<annotations/>", "must be"),
    ],
)
def test_invalid_file_is_rejected(video, tmp_path, filename, text, expected_text):
    (tmp_path / filename).write_text(text)
    with pytest.raises(InputError, match=expected_text):
        track_video(video, detections=tmp_path / filename)


def test_track_carries_detections_between_their_frames(video, clip, tmp_path):
    path = tmp_path / "boxes.csv"
    lines = [f"{index},{','.join(map(str, clip.get_ground_truth(index)))},0.75,fish\n" for index in (2, 7)]
    path.write_text("".join(["frame,x,y,w,h,confidence,label\n", *lines, "7,400,310,60,40,0.5,stone\n"]))
    csv_text = run_cli_in_process("track", video, "--detections", path).stdout
    rows = [(row["frame"], row["id"], row["label"], row["confidence"]) for row in parse_rows(csv_text)]
    expected_rows = [(index, 0, "fish", 0.75) for index in range(2, 12)]
    expected_rows += [(index, 1, "stone", 0.5) for index in range(7, 12)]
    assert rows == sorted(expected_rows)
    assert compute_iou(parse_boxes(csv_text), [clip.get_ground_truth(index) for index in range(2, 12)]).min() > 0.6

    run_cli_in_process("track", video, "--detections", path, "--format", "mot", "--out", tmp_path / "out.txt")
    table = np.loadtxt(tmp_path / "out.txt", delimiter=",")
    assert (table[:, :2] - 1).tolist() == [list(row[:2]) for row in rows]


@pytest.mark.parametrize(
    "options, expected_text",
    [
        ("--detections det.txt --box 1,1,9,9", "either"),
        ("--detections det.txt --out det.txt", "is an input"),
        ("--detections missing.txt --out det.txt", "missing.txt"),
        ("--box 1,1,9,9 --max-age 5", "require --detections"),
    ],
)
def test_invalid_options_print_single_line_error(video, tmp_path, monkeypatch, options, expected_text):
    monkeypatch.chdir(tmp_path)
    write_mot(tmp_path)
    assert_single_line_error(run_cli_in_process("track", video, *options.split()), expected_text)
