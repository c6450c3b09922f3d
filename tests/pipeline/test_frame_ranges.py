import json

import numpy as np
import pytest

from siamfc import InputError, Tracker
from siamfc.formats.annotations import FrameState
from siamfc.geometry.boxes import compute_iou
from siamfc.pipeline import InitialBox, track_video
from siamfc.video.index import IndexedSource
from siamfc.video.positions import locate_position
from siamfc.video.sources import open_source
from tests.helpers.cli import assert_single_line_error, parse_boxes, parse_rows, run_cli_in_process
from tests.helpers.media import write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory, images):
    return write_video(tmp_path_factory.mktemp("video") / "fish.mp4", images[:16])


def format_box(box):
    return ",".join(map(str, box))


def test_time_selects_the_first_frame_at_or_after_it(tmp_path):
    times_ms = [0, 400, 410, 90_000, 3_725_500]
    path = write_video(tmp_path / "variable.mkv", [np.zeros((16, 16, 3), np.uint8)] * 5, times_ms=times_ms)
    indexed_source = IndexedSource(open_source(path))
    expected_indices = {"0:00": 0, "0:00.4": 1, "0:0,405": 2, "1:30": 3, "1:02:05.5": 4, "62:05.5": 4, "2:00:00": 5}
    assert {text: locate_position(indexed_source, text) for text in expected_indices} == expected_indices


@pytest.mark.parametrize("start, end, stop_index", [("10", "13", 13), ("0:00.4", "0:00.52", 13), ("10", "1:30", 16)])
def test_track_excludes_the_end(video, clip, start, end, stop_index):
    box_text = format_box(clip.get_ground_truth(10))
    rows = parse_rows(run_cli_in_process("track", video, "--box", box_text, "--start", start, "--end", end).stdout)
    assert [row["frame"] for row in rows] == list(range(10, stop_index))


def test_box_frame_equals_a_tracker_run_in_each_direction(video, clip):
    box = clip.get_ground_truth(8)
    arguments = ["--box", format_box(box), "--start", 2, "--box-frame", "0:00.32", "--end", 12]
    csv_text = run_cli_in_process("track", video, *arguments).stdout
    frames = list(open_source(video).read_frames())
    expected_boxes = {8: box}
    for frame_indices in (range(7, 1, -1), range(9, 12)):
        tracker = Tracker()
        tracker.init(frames[8].image, box)
        expected_boxes |= {index: tracker.update(frames[index].image).box for index in frame_indices}
    assert [row["frame"] for row in parse_rows(csv_text)] == list(range(2, 12))
    assert parse_boxes(csv_text) == pytest.approx(np.array([expected_boxes[index] for index in range(2, 12)]), abs=0.01)


def test_names_and_classes_reach_the_outputs(video, tmp_path):
    arguments = ["track", video, "--end", 2, "--box", "=A1:clown fish=290,85,60,40", "--box", "400,310,60,40"]
    rows = parse_rows(run_cli_in_process(*arguments, "--video", tmp_path / "out.mp4").stdout)
    assert [(row["name"], row["label"]) for row in rows] == [("'=A1", "clown fish"), ("", "")] * 2
    run_cli_in_process(*arguments, "--out", tmp_path / "out.coco.json")
    dataset = json.loads((tmp_path / "out.coco.json").read_text())
    assert [category["name"] for category in dataset["categories"]] == ["clown fish", "object"]
    assert [instance["attributes"]["name"] for instance in dataset["annotations"]] == ["=A1", "object 1"] * 2


def test_track_video_returns_annotations(video, clip):
    boxes = [InitialBox(clip.get_ground_truth(5), label="fish"), np.array([400, 310, 60, 40])]
    fish, stone = track_video(video, boxes, start=3, end=7, box_frame=5).tracks
    assert (fish.id, fish.name, stone.id, stone.label) == (0, "fish 0", 1, "object")
    tracked = FrameState.TRACKED
    assert fish.states.tolist() == [FrameState.UNKNOWN] * 3 + [tracked, tracked, FrameState.KEYFRAME, tracked]
    assert compute_iou(fish.box(3), clip.get_ground_truth(3)) > 0.5
    with pytest.raises(InputError, match="at least one box"):
        track_video(video)


@pytest.mark.parametrize(
    "options, expected_text",
    [
        ("--start 1.5", "0:01.5"),
        ("--start -1", "from 0"),
        ("--end 0:75", "a time with a colon"),
        ("--start 0:05", "last is at 0.600 s"),
        ("--start 5 --end 5", "excluded"),
        ("--start 5 --box-frame 4", "not between"),
        ("--box-frame 16", "no frame 16"),
        ("--box-frame 3 --format blurred --out out.mp4", "first frame"),
        ("--box a\x01=1,1,9,9", "one line"),
    ],
)
def test_invalid_option_prints_single_line_error(video, tmp_path, monkeypatch, options, expected_text):
    monkeypatch.chdir(tmp_path)
    assert_single_line_error(run_cli_in_process("track", video, "--box", "1,1,9,9", *options.split()), expected_text)
    assert not list(tmp_path.iterdir())
