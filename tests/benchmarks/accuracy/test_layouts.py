"""Generated data in each layout, scored beside the got10k toolkit's own readers and experiments."""

import os
import zipfile

import cv2
import got10k.datasets
import got10k.experiments
import got10k.trackers
import numpy as np
import pytest

from siamfc import InputError
from siamfc.benchmarks.accuracy.layouts import find_dataset
from siamfc.benchmarks.accuracy.metrics import score_sequence
from siamfc.benchmarks.accuracy.runner import Run
from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.export import export
from siamfc.video.sources import open_source
from tests.benchmarks.support import read_json, run_bench
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import write_images


class DriftingTracker(got10k.trackers.Tracker):
    """Its boxes depend on the pixels, so a wrong frame changes the metrics."""

    def __init__(self):
        super().__init__("drifting", is_deterministic=True)

    def init(self, image, box):
        self.box = np.array(box)

    def update(self, image):
        return self.box + np.array([image.getpixel((0, 0))[0] / 8, 0, 0, 0])


MODEL_OPTIONS = ["--model", f"{__name__}:DriftingTracker", "--workers", 1]
JPEGS = [cv2.imencode(".jpg", np.full((8, 8, 3), 23 * index, np.uint8))[1].tobytes() for index in range(11)]


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """test_run.py covers the plots, which would take most of the time here."""
    monkeypatch.setattr("siamfc.benchmarks.accuracy.run.write_plots", lambda *arguments: [])
    monkeypatch.setattr(got10k.experiments.ExperimentOTB, "plot_curves", lambda *arguments: None)


def write_frames(directory, name_format, numbers):
    directory.mkdir(parents=True)
    for number in numbers:
        (directory / name_format.format(number)).write_bytes(JPEGS[number % len(JPEGS)])


def make_boxes(count):
    return np.random.default_rng(count).integers(30, 50, (count, 4)).astype(float)


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%g", ",")


def write_uav123(root):
    # bird1_2 is frames 775 to 1477 of its video.
    for name, directory_name, numbers in (("uav2", "uav2", range(1, 134)), ("bird1_2", "bird1", range(775, 1478))):
        write_frames(root / "data_seq/UAV123" / directory_name, "{:06d}.jpg", [*numbers, 2000])
        boxes = make_boxes(len(numbers))
        boxes[20:60] = np.nan
        write_table(root / f"anno/UAV123/{name}.txt", boxes)
    # The toolkit requires four entries.
    (root / "ReadMe.txt").touch()
    (root / "configSeqs.m").touch()
    return got10k.experiments.ExperimentUAV123, {}


def write_nfs(root):
    for name, box_count in (("all_boxes", 80), ("extra_box", 11), ("exact", 10)):
        write_frames(root / name / "30" / name, "{:05d}.jpg", range(1, 11))
        lines = [f'0 {x} {y} {x + w} {y + h} 1 0 0 1 "{name}"\n' for x, y, w, h in make_boxes(box_count)]
        (root / name / "30" / f"{name}.txt").write_text("".join(lines))
    return got10k.experiments.ExperimentNfS, {"fps": 30}


def write_dtb70(root):
    write_frames(root / "Car2/img", "{:05d}.jpg", range(1, 13))
    write_table(root / "Car2/groundtruth_rect.txt", make_boxes(12))
    return got10k.experiments.ExperimentDTB70, {}


def write_tcolor128(root):
    write_frames(root / "David/img", "{:04d}.jpg", range(1, 20))
    write_table(root / "David/David_gt.txt", make_boxes(12))
    write_table(root / "David/David_frames.txt", [(5, 16)])
    return got10k.experiments.ExperimentTColor128, {}


def write_lasot_sequence(root, name, boxes, occluded_index=2, outside_index=3):
    directory = root / name.rpartition("-")[0] / name
    write_frames(directory / "img", "{:08d}.jpg", range(1, len(boxes) + 1))
    write_table(directory / "groundtruth.txt", boxes)
    write_table(directory / "full_occlusion.txt", [np.arange(len(boxes)) == occluded_index])
    write_table(directory / "out_of_view.txt", [np.arange(len(boxes)) == outside_index])


LAYOUT_WRITERS = {"uav123": write_uav123, "nfs": write_nfs, "dtb70": write_dtb70, "tcolor128": write_tcolor128}


@pytest.mark.parametrize("name", LAYOUT_WRITERS)
def test_metrics_and_result_files_equal_the_toolkits(name, tmp_path, monkeypatch):
    monkeypatch.setattr(got10k.datasets.TColor128, "_download", lambda *arguments: None)
    root = tmp_path / "data" / name
    experiment_class, options = LAYOUT_WRITERS[name](root)
    run_bench(name, root.parent, "--out", tmp_path / "out", *MODEL_OPTIONS)
    actual = read_json(tmp_path / "out/report.json")["drifting"]
    assert actual["split"].endswith("subset")
    assert not actual["by_attribute"]

    for results_directory in (tmp_path / "toolkit", tmp_path / "out/results"):
        directories = {"result_dir": str(results_directory), "report_dir": str(tmp_path / "reports")}
        experiment = experiment_class(str(root), **options, **directories)
        if not results_directory.exists():
            experiment.run(DriftingTracker())
        expected = experiment.report(["drifting"])["drifting"]["overall"]
        assert actual["curves"]["success"] == pytest.approx(expected["success_curve"])
        assert actual["curves"]["precision"] == pytest.approx(expected["precision_curve"])
        assert 0.1 < actual["success"] < 0.9


def test_lasot_metrics_follow_its_evaluation_code(tmp_path):
    boxes = np.tile([10.0, 10, 200, 50], (8, 1))
    boxes[7, 0] = 0
    write_lasot_sequence(tmp_path, "airplane-1", boxes)
    write_lasot_sequence(tmp_path, "airplane-10", boxes)
    [sequence] = find_dataset("lasot", tmp_path).sequences
    predictions = sequence.boxes.copy()
    # Frame 1 is within 0.2 widths but not 20 pixels, and frame 4 within 20 pixels but not 0.2 heights.
    predictions[1, 0] += 30
    predictions[4, 1] += 15
    # These repeat frame 4. Frames 2 and 3 are absent, and frame 7 is on the border.
    predictions[5:7] = [[np.nan] * 4, [1, 1, 0, 0]]
    metrics = score_sequence("lasot", sequence, [Run(predictions, None)]).metrics
    # The IoUs 1, 170 / 230 and 35 / 65 exceed 20, 15 and 11 of the thresholds.
    expected = {"success": (20 + 15 + 3 * 11) / 21 / 8, "precision": 5 / 8, "normalized_precision": 3 / 8}
    assert (sequence.name, metrics) == ("airplane-1", pytest.approx(expected))
    assert len(find_dataset("lasot", tmp_path, "all").sequences) == 2


@pytest.mark.parametrize("frames_directory", ["TEST/frames", "TEST"])
def test_trackingnet_submission_has_a_file_for_each_sequence(tmp_path, frames_directory):
    write_frames(tmp_path / frames_directory / "0-6LB4FqxoE_0", "{}.jpg", range(11))
    write_table(tmp_path / "TEST/anno/0-6LB4FqxoE_0.txt", [(5, 6, 7, 8)])
    assert "all of" in run_bench("trackingnet", tmp_path, "--out", tmp_path / "out", *MODEL_OPTIONS).stderr
    with zipfile.ZipFile(tmp_path / "out/drifting-submission.zip") as archive:
        assert archive.namelist() == ["0-6LB4FqxoE_0.txt"]
        boxes = np.loadtxt(archive.open("0-6LB4FqxoE_0.txt"), delimiter=",")
    assert boxes == pytest.approx(np.array([(5 + 23 * index / 8, 6, 7, 8) for index in range(11)]), abs=0.2)


def test_incomplete_data_set_is_named(tmp_path):
    write_tcolor128(tmp_path)
    with pytest.raises(InputError, match=r"anno/UAV123/\*\.txt"):
        find_dataset("uav123", tmp_path)
    with pytest.raises(InputError, match="Expected 30 or 240"):
        find_dataset("nfs", tmp_path, "60")
    (tmp_path / "David/img/0007.jpg").unlink()
    with pytest.raises(InputError, match=r"incomplete: .*0007\.jpg"):
        find_dataset("tcolor128", tmp_path)


@pytest.mark.parametrize(
    "model, expected_text",
    [("no_such_module:A", "No module"), ("got10k.trackers:Tracker", "argument"), ("fractions:Fraction", "expected a")],
)
def test_invalid_class_prints_single_line_error(tmp_path, model, expected_text):
    write_dtb70(tmp_path)
    completed_process = run_cli_in_process("bench", "dtb70", tmp_path, "--out", os.devnull, "--model", model)
    assert_single_line_error(completed_process, model, expected_text)


@pytest.mark.parametrize("layout, metric", [("got10k", "ao"), ("otb", "success")])
def test_own_export_is_scored_on_drawn_boxes(tmp_path, layout, metric):
    source = open_source(write_images(tmp_path / "clip", np.zeros((6, 64, 64, 3), np.uint8)))
    track = TrackAnnotation.create_empty(0, "a", "a", 6)
    track.boxes[:] = (10, 10, 20, 20)
    track.states[:] = FrameState.TRACKED
    track.states[0] = FrameState.KEYFRAME

    def score_export(*options):
        export(VideoAnnotations(source, 64, 64, np.arange(6), [track]), layout, tmp_path / "export")
        run_bench(layout, tmp_path / "export", "--out", tmp_path / "out", *MODEL_OPTIONS, *options)
        report = read_json(tmp_path / "out/report.json")["drifting"]
        return report["labels"], report[metric]

    assert score_export() == ("labels made by a tracker", pytest.approx(1, abs=0.05))
    # A person corrects frame 3. Frame 5 is a keyframe that a program made.
    track.states[[3, 5]] = FrameState.KEYFRAME
    track.unconfirmed[5] = True
    track.boxes[3] = (40, 40, 20, 20)
    assert score_export() == ("drawn boxes only", 0)
    assert score_export("--all-frames")[1] == pytest.approx(0.8, abs=0.01)
