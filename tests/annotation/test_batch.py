import shutil

import pytest

from siamfc.geometry.boxes import compute_iou
from tests.helpers.cli import parse_boxes, parse_rows, run_cli_in_process
from tests.helpers.media import write_video


@pytest.mark.slow
def test_batch_skips_a_damaged_video_and_resumes(tmp_path, video, ground_truth):
    (tmp_path / "other").mkdir()
    shutil.copy(video, tmp_path / "other")
    (tmp_path / "bad.mp4").write_text("no video")
    keyframes = [("bad.mp4", 0), ("fish.mp4", 0), ("fish.mp4", 9), ("other/fish.mp4", 29)]
    lines = [";".join(map(str, (name, frame, *ground_truth[frame].round(1)))) for name, frame in keyframes]
    list_path = tmp_path / "list.csv"
    list_path.write_text("\r\n".join(["My videos", "Video;Frame;X;Y;W;H", "", *lines]), "utf-8-sig")

    for worker_count in (2, 1):
        completed_process = run_cli_in_process("batch", list_path, "--out", tmp_path / "out", "--workers", worker_count)
        assert completed_process.returncode == 1
        assert "bad.mp4" in completed_process.stderr
        assert "Labeled 2 of 3" in completed_process.stderr
        assert sorted(path.name for path in tmp_path.glob("out/*.csv")) == ["fish.2.csv", "fish.csv"]
    assert len(parse_rows((tmp_path / "out/fish.csv").read_text())) == 60
    assert compute_iou(parse_boxes((tmp_path / "out/fish.2.csv").read_text()), ground_truth).mean() > 0.65


@pytest.mark.slow
def test_batch_applies_a_changed_box_label_and_model(tmp_path, images):
    write_video(tmp_path / "a.mp4", images[:3])

    def run_batch(row, model):
        (tmp_path / "list.csv").write_text(f"video,x,y,w,h,label\na.mp4,{row}\n", "cp1252")
        run_cli_in_process("batch", tmp_path / "list.csv", "--out", tmp_path / "out", "--workers", 1, "--model", model)
        return parse_rows((tmp_path / "out/a.csv").read_text("utf-8"))

    run_batch("10,10,40,40,fish", "mobile")
    rows = run_batch("200,100,40,40,niño", "mobile")
    assert (len(rows), rows[0]["x"], rows[0]["name"], rows[0]["label"]) == (3, 200, "niño 0", "niño")
    assert run_batch("200,100,40,40,niño", "alexnet")[1:] != rows[1:]
