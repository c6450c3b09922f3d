"""Measures the detail that each command leaves inside the object's true box, on every frame."""

import json
from dataclasses import replace

import numpy as np
import pytest

from siamfc import Box, MultiTracker
from siamfc.annotation import Project
from siamfc.models.settings import MobileSettings
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_video
from tests.regression.record import read_video_frames
from tests.visualization.detail import MAX_HIDDEN_DETAIL, MIN_SHARP_DETAIL, measure_remaining_detail, render_pattern

# The object moves, is covered on frames 6 and 7, and returns far away in close-up. An identical one takes its place.
COVERED_FRAMES = (6, 7)
TRUE_BOXES = {index: Box(40 + 2 * index, 60, 36, 36) for index in range(6)}
TRUE_BOXES |= {index: Box(170, 20, 144, 144) for index in range(8, 14)}
FRAME_COUNT = 14
BYSTANDER_BOX = Box(4, 140, 36, 36)
BOX_OPTION = ("--box", "40,60,36,36")


@pytest.fixture(scope="module")
def original_images():
    images = np.full((FRAME_COUNT, 180, 320, 3), 110, np.uint8)
    for index, image in enumerate(images):
        image[BYSTANDER_BOX.slices] = render_pattern(36, seed=1)
        if box := TRUE_BOXES.get(index):
            image[box.slices] = render_pattern(box.w)
        if index > max(COVERED_FRAMES):
            image[TRUE_BOXES[5].slices] = render_pattern(36)
    return images


@pytest.fixture(autouse=True)
def source_video(tmp_path, monkeypatch, original_images):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mp4", original_images)


def check_blurred_video(path, original_images, start_index=0):
    """Assert that the object is hidden on every frame, and return the frames on which the bystander is sharp."""
    sharp_indices = []
    for index, image in zip(range(start_index, FRAME_COUNT), read_video_frames(path), strict=True):
        if index in TRUE_BOXES:
            assert measure_remaining_detail(image, original_images[index], TRUE_BOXES[index]) < MAX_HIDDEN_DETAIL, index
        if measure_remaining_detail(image, original_images[index], BYSTANDER_BOX) > MIN_SHARP_DETAIL:
            sharp_indices.append(index)
    return sharp_indices


def test_track_hides_the_frame_from_four_frames_before_a_loss_in_both_videos(original_images):
    outputs = ("--format", "blurred", "--out", "out.mp4", "--video", "drawn.mp4")
    completed_process = run_cli_in_process("track", "clip.mp4", *BOX_OPTION, *outputs)
    assert check_blurred_video("out.mp4", original_images) == [0, 1]
    assert check_blurred_video("drawn.mp4", original_images) == [0, 1]
    assert "target 0: 2 to 13\nTo confirm a span" in completed_process.stderr


def test_track_blurs_from_the_start_frame_with_the_options(original_images):
    options = ("--start", 9, "--box", "170,20,144,144", "--blur-style", "solid", "--blur-margin", 0.1)
    completed_process = run_cli_in_process("track", "clip.mp4", *options, "--out", "clip.blurred.mp4")
    assert check_blurred_video("clip.blurred.mp4", original_images, start_index=9) == list(range(9, FRAME_COUNT))
    assert read_video_frames("clip.blurred.mp4")[0][TRUE_BOXES[9].slices].max() < 10
    assert "No interruption was detected" in completed_process.stderr


@pytest.mark.slow
def test_export_hides_the_frame_until_a_person_confirms_the_object(original_images):
    def export_blurred_video():
        completed_process = run_cli_in_process("export", "clip.mp4", "--out", "blurred.mp4", "--blur-shape", "ellipse")
        return check_blurred_video("blurred.mp4", original_images), completed_process.stderr

    with Project("clip.mp4.siamfc", "clip.mp4") as project:
        object_id = project.add(0, TRUE_BOXES[0], name="Ann")
        sharp_indices, messages = export_blurred_video()
        assert sharp_indices == [0, 1]
        assert "Ann (id 0): 2 to 13" in messages

        project.draw(object_id, 5, TRUE_BOXES[5])
        project.draw(object_id, 8, TRUE_BOXES[8])
        sharp_indices, messages = export_blurred_video()
        assert set(range(FRAME_COUNT)) - set(sharp_indices) == set(COVERED_FRAMES)
        assert "Ann (id 0): 6 to 7" in messages

        project.mark_absent(object_id, 6, 8)
        sharp_indices, messages = export_blurred_video()
        assert sharp_indices == list(range(FRAME_COUNT))
        assert "marked absent:\n  Ann (id 0): 6 to 7" in messages


@pytest.mark.slow
@pytest.mark.parametrize("filename", ["rows.csv", "rows.jsonl", "rows.mot.txt"])
def test_import_of_tracker_results_hides_the_frame_from_a_loss_on(original_images, filename):
    run_cli_in_process("track", "clip.mp4", *BOX_OPTION, "--out", filename)
    for arguments in (("import", "clip.mp4", filename), ("export", "clip.mp4")):
        messages = run_cli_in_process(*arguments, "--out", "blurred.mp4").stderr
        assert check_blurred_video("blurred.mp4", original_images) == list(range(6))
        assert "(id 0): 6 to 13\nTo confirm a span" in messages
        assert "marked absent" not in messages


@pytest.mark.slow
def test_import_of_a_sparse_image_set_hides_the_frames_between_two_empty_images(tmp_path, original_images):
    images = [{"id": index, "file_name": f"clip_{index:06d}.jpg"} for index in (0, 1, 6, 13)]
    instances = [{"image_id": index, "track_id": 1, "bbox": TRUE_BOXES[index]} for index in (0, 1)]
    (tmp_path / "set.json").write_text(json.dumps({"images": images, "annotations": instances}))
    run_cli_in_process("import", "clip.mp4", "set.json", "--out", "blurred.mp4")
    blurred_images = read_video_frames("blurred.mp4")
    for index in range(8, 13):
        detail = measure_remaining_detail(blurred_images[index], original_images[index], TRUE_BOXES[index])
        assert detail < MAX_HIDDEN_DETAIL, index


def test_project_keeps_the_threshold_of_the_model_that_tracked_it():
    with Project("clip.mp4.siamfc", "clip.mp4") as project:
        object_id = project.add(0, TRUE_BOXES[0])
        project.mark_absent(object_id, 3)
        tracker = MultiTracker()
        tracker.model = replace(tracker.model, settings=MobileSettings(tentative_threshold=1))
        project.track(lambda: tracker)
    with Project("clip.mp4.siamfc") as project:
        assert np.flatnonzero(project.track_of(object_id).unconfirmed).tolist() == [1, 2]


@pytest.mark.slow
def test_live_records_a_blurred_video_and_json_lines(tmp_path, original_images):
    outputs = ("--video", "out.mp4", "--out", "boxes.jsonl")
    completed_process = run_cli_in_process("live", "clip.mp4", *BOX_OPTION, "--blur-style", "mosaic", *outputs)
    indices = [json.loads(line)["frame"] for line in (tmp_path / "boxes.jsonl").read_text().splitlines()]
    # A busy machine may drop every frame on which the object is covered, and then nothing shows the loss.
    has_seen_loss = bool(set(indices) & set(COVERED_FRAMES))
    for index, image in zip(indices, read_video_frames("out.mp4"), strict=True):
        if index in TRUE_BOXES and (has_seen_loss or index < min(COVERED_FRAMES)):
            assert measure_remaining_detail(image, original_images[index], TRUE_BOXES[index]) < MAX_HIDDEN_DETAIL
    assert "Review these frames" in completed_process.stderr or not has_seen_loss


@pytest.mark.parametrize(
    "arguments, expected_text",
    [
        ("track --out x.mp4", "--format blurred"),
        ("track --format blurred --video x.mp4", "requires --out"),
        ("track --blur-style solid --video x.mp4", "requires --format blurred"),
        ("track --video blurred.mp4", "would not be blurred"),
        ("live --video blurred.mp4", "would not be blurred"),
        ("live --out x.mp4", "--video"),
        ("live --out x.json", ".jsonl"),
        ("export --out x.json", "--format coco"),
        ("import keys.csv --out x.mp4", "--format blurred"),
    ],
)
def test_misleading_output_is_rejected_before_anything_is_written(tmp_path, arguments, expected_text):
    command, *options = arguments.split()
    box_option = BOX_OPTION if command in ("track", "live") else ()
    assert_single_line_error(run_cli_in_process(command, "clip.mp4", *options, *box_option), expected_text)
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]
