import csv
import signal

import pytest

from siamfc.annotation import Project
from siamfc.geometry.boxes import compute_iou
from siamfc.tracking.tracker import MultiTracker
from tests.helpers.cli import assert_single_line_error, parse_boxes, parse_rows, run_cli, run_cli_in_process


@pytest.fixture
def spreadsheet_path(tmp_path, ground_truth):
    """Two keyframes, with a title, an empty row, semicolons and decimal commas."""
    rows = [[frame, *(f"{value:.1f}".replace(".", ",") for value in ground_truth[frame])] for frame in (4, 25)]
    path = tmp_path / "keyframes.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Fish boxes"], ["Frame", "X", "Y", "W", "H"], [""] * 5, *rows])
    return path


@pytest.mark.slow
def test_repeated_import_fills_in_one_object(tmp_path, video, spreadsheet_path, ground_truth):
    for _ in range(2):
        assert run_cli_in_process("import", video, spreadsheet_path, "--out", tmp_path / "all.csv").returncode == 0
    text = (tmp_path / "all.csv").read_text()
    assert len(parse_rows(text)) == 30
    assert compute_iou(parse_boxes(text), ground_truth).min() > 0.6


@pytest.mark.slow
def test_export_writes_the_project_beside_a_video_to_standard_output(tmp_path, video, spreadsheet_path):
    run_cli_in_process("import", video, spreadsheet_path, "--out", tmp_path / "all.csv")
    assert run_cli("export", video).stdout == (tmp_path / "all.csv").read_text()


def test_export_does_not_replace_its_project(project):
    assert_single_line_error(run_cli_in_process("export", project.path, "--out", project.path), "is an input")


def test_interrupted_export_saves_its_tracking(tmp_path, project, ground_truth, monkeypatch):
    update = MultiTracker.update

    def update_with_interrupt(*arguments):
        signal.raise_signal(signal.SIGINT)
        return update(*arguments)

    monkeypatch.setattr(MultiTracker, "update", update_with_interrupt)
    project.add(0, ground_truth[0])
    assert run_cli_in_process("export", project.path, "--out", tmp_path / "all.csv").returncode == 130
    assert not (tmp_path / "all.csv").exists()
    with Project(project.path) as reopened:
        assert reopened.get_progress() == (1, 29)
