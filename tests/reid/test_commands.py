"""The `siamfc reid` commands, with the bundled matchers."""

import csv
import io
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from siamfc.models.registry import find_weights
from tests.helpers.cli import assert_single_line_error, run_cli_in_process
from tests.helpers.media import render_identity_image, write_video
from tests.reid.identities import IDENTITIES


def run_reid(*arguments):
    return run_cli_in_process("reid", *arguments)


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def render_two_identities(frame_index):
    """Identities 0 and 5, which move toward each other from x = 20 and x = 300."""
    frame = np.full((240, 480, 3), 110, np.uint8)
    for left, identity_index in ((20 + 4 * frame_index, 0), (300 - 4 * frame_index, 5)):
        frame[50:178, left : left + 128] = render_identity_image(identity_index, 9)
    return frame


def test_enroll_creates_gallery(photos_directory, tmp_path):
    completed_process = run_reid("enroll", tmp_path / "new.gallery", photos_directory)
    assert completed_process.returncode == 0
    assert "Enrolled 24 photos." in completed_process.stderr
    assert "holds 24 photos of 8 identities" in completed_process.stderr


def test_enroll_counts_duplicates_and_names_skipped_photos(gallery_path, photos_directory, tmp_path):
    directory = shutil.copytree(photos_directory, tmp_path / "more")
    cv2.imwrite(str(directory / "f/renamed.bmp"), cv2.imread(str(directory / "f/0.png")))
    shutil.copy(directory / "f/1.png", directory / "g/mislabeled.png")
    cv2.imwrite(str(directory / "g/new.PNG"), render_identity_image(6, 20))
    (directory / "h/damaged.jpg").write_bytes(b"\xff\xd8 no")
    (directory / "h/._0.png").write_bytes(b"macOS metadata")

    completed_process = run_reid("enroll", gallery_path, directory)
    assert completed_process.returncode == 0
    assert "Enrolled 1 photos; 25 already enrolled; 2 skipped" in completed_process.stderr
    assert "h/damaged.jpg" in completed_process.stderr
    assert "g/mislabeled.png: it is already enrolled as f" in completed_process.stderr
    assert {"Id": "g", "Photos": "4"} in parse_csv(run_reid("list", gallery_path).stdout)


def test_enroll_rejects_other_model(gallery_path, photos_directory):
    assert_single_line_error(run_reid("enroll", gallery_path, photos_directory, "--model", "whale"), "other weights")


def test_enroll_rejects_unlabeled_photos_without_creating_gallery(queries_directory, tmp_path):
    assert_single_line_error(run_reid("enroll", tmp_path / "new.gallery", queries_directory), "has an identity")
    assert not (tmp_path / "new.gallery").exists()


def test_enroll_rejects_tracker_without_creating_gallery(photos_directory, tmp_path):
    completed_process = run_reid("enroll", tmp_path / "new.gallery", photos_directory, "--model", "alexnet")
    assert_single_line_error(completed_process, "is a tracker")
    assert not (tmp_path / "new.gallery").exists()


def test_enroll_rejects_file_that_is_not_gallery(photos_directory, queries_directory):
    assert_single_line_error(run_reid("enroll", queries_directory / "0.png", photos_directory), "not a siamfc gallery")


def test_list_prints_row_for_each_photo(gallery_path):
    rows = parse_csv(run_reid("list", gallery_path, "--photos").stdout)
    assert len(rows) == 24
    assert {"Image": "'=cmd|x/0.png", "Id": "'=cmd|x"} in rows


def test_remove_deletes_photo_or_identity(gallery_path):
    assert "Removed 1 " in run_reid("remove", gallery_path, "Ada", "--photo", "Ada/0.png").stderr
    assert "Removed 2 " in run_reid("remove", gallery_path, "Ada").stderr
    assert_single_line_error(run_reid("remove", gallery_path, "Ada"), "no identity 'Ada'")


def test_identify_writes_kaggle_table(gallery_path, queries_directory, tmp_path):
    output_path = tmp_path / "matches.csv"
    assert run_reid("identify", gallery_path, queries_directory, "--top", 3, "--out", output_path).returncode == 0
    labels = {row["Image"]: row["Id"].split() for row in parse_csv(output_path.read_text("utf-8"))}
    top_labels = [labels[f"{index}.png"][0] for index in (0, 1, 2, 4, 99)]
    assert top_labels == ["Ada", "Bo_Bo", "'=cmd|x", "Ёж", "unknown"]
    assert all(len(set(ranked)) == 3 for ranked in labels.values())


def test_identify_scores_format_equals_python_api(shared_gallery, queries_directory):
    query_path = queries_directory / "0.png"
    rows = parse_csv(run_reid("identify", shared_gallery.path, query_path, "--format", "scores", "--top", 99).stdout)
    expected_scores = [match.score for match in shared_gallery.identify(cv2.imread(str(query_path)), top=99)]
    assert [float(row["score"]) for row in rows] == pytest.approx(expected_scores, rel=1e-2)


def test_identify_jsonl_format_equals_python_api(shared_gallery, queries_directory):
    query_path = queries_directory / "0.png"
    record = json.loads(run_reid("identify", shared_gallery.path, query_path, "--format", "jsonl").stdout)
    match = shared_gallery.identify(query_path)[0]
    assert record["matches"][0] == {"id": "Ada", "score": pytest.approx(match.score, abs=1e-4), "photo": match.photo}


def test_identify_makes_query_for_each_box(gallery_path, tmp_path):
    cv2.imwrite(str(tmp_path / "both.png"), render_two_identities(0))
    (tmp_path / "boxes.csv").write_text("Image,x,y,w,h\nboth.png,20,50,128,128\nboth.png,300,50,128,128\n")
    options = ["--boxes", tmp_path / "boxes.csv", "--top", 1]
    rows = parse_csv(run_reid("identify", gallery_path, tmp_path / "both.png", *options).stdout)
    assert [row["Id"] for row in rows] == ["Ada", "f"]


@pytest.mark.slow
def test_identify_makes_query_for_each_track(gallery_path, tmp_path):
    video_path = write_video(tmp_path / "both.mp4", [render_two_identities(index) for index in range(6)])
    tracks_path = tmp_path / "tracks.csv"
    run_cli_in_process("track", video_path, "--box", "20,50,128,128", "--box", "300,50,128,128", "--out", tracks_path)
    rows = parse_csv(run_reid("identify", gallery_path, video_path, "--tracks", tracks_path, "--top", 1).stdout)
    assert rows == [{"Image": "both.mp4#0", "Id": "Ada"}, {"Image": "both.mp4#1", "Id": "f"}]


def test_identify_sheet_shows_images_and_escapes_names(gallery_path, queries_directory, tmp_path, browser):
    run_reid("identify", gallery_path, queries_directory, "--sheet", tmp_path / "sheet.html")
    page = browser.new_page()
    page.goto((tmp_path / "sheet.html").as_uri())
    assert page.title() == "Matches in known.gallery"
    assert page.locator("section").count() == len(IDENTITIES) + 1
    assert page.locator("section").nth(3).locator("b").nth(1).text_content() == IDENTITIES[3]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 50)")


def test_identify_rejects_output_that_is_input(gallery_path, queries_directory):
    content = gallery_path.read_bytes()
    completed_process = run_reid("identify", gallery_path, queries_directory, "--out", gallery_path)
    assert_single_line_error(completed_process, "is an input")
    assert gallery_path.read_bytes() == content


def test_identify_rejects_missing_gallery(queries_directory, tmp_path):
    assert_single_line_error(run_reid("identify", tmp_path / "missing.gallery", queries_directory), "no gallery")
    assert not (tmp_path / "missing.gallery").exists()


def test_identify_keeps_previous_output_if_no_query_is_readable(gallery_path, tmp_path):
    (tmp_path / "damaged.jpg").write_bytes(b"\xff\xd8 no")
    (tmp_path / "matches.csv").write_text("previous")
    completed_process = run_reid("identify", gallery_path, tmp_path / "damaged.jpg", "--out", tmp_path / "matches.csv")
    assert completed_process.returncode == 1
    assert (tmp_path / "matches.csv").read_text() == "previous"


@pytest.mark.parametrize("model", ["general", "whale"])
def test_compare_prints_high_probability_for_identical_photos(model, photos_directory):
    path = photos_directory / "f/0.png"
    assert float(run_reid("compare", path, path, "--model", model).stdout) > 0.9


def test_classify_rejects_model_without_classes(queries_directory):
    completed_process = run_reid("classify", queries_directory, "--model", find_weights("general"))
    assert_single_line_error(completed_process, "no classes")
    assert not completed_process.stdout


def test_eval_computes_kaggle_metrics(shared_gallery, queries_directory, tmp_path):
    # 6.png is mislabeled, and the identity of 99.png is not enrolled.
    (tmp_path / "labels.csv").write_text("Image,Id\n0.png,Ada\n5.png,f\n6.png,h\n99.png,someone else\n")
    completed_process = run_reid("eval", shared_gallery.path, queries_directory, "--labels", tmp_path / "labels.csv")
    metrics = json.loads(completed_process.stdout)

    ranked = [match.identity for match in shared_gallery.identify(queries_directory / "6.png")]
    mislabeled_precision = 1 / (ranked.index("h") + 1) if "h" in ranked else 0
    assert metrics["map5"] == pytest.approx((3 + mislabeled_precision) / 4, abs=1e-4)
    assert metrics["top1"] == 0.75
    assert metrics["known_queries"] == 3
    assert metrics["strangers_called_unknown"] == 1


def test_eval_without_photos_is_leave_one_out(gallery_path):
    metrics = json.loads(run_reid("eval", gallery_path).stdout)
    assert metrics["queries"] == 24
    assert metrics["known_top1"] > 0.9
    assert metrics["strangers_called_unknown"] is None


@pytest.mark.slow
def test_commands_import_reid_on_demand_and_never_import_torch(gallery_path, queries_directory):
    script = (
        "import sys\n"
        "from siamfc.cli import app\n"
        "assert 'siamfc.reid' not in sys.modules\n"
        "app(sys.argv[1:], standalone_mode=False)\n"
        "import siamfc.benchmarks.reid.gallery_search, siamfc.benchmarks.reid.one_shot\n"
        "assert 'torch' not in sys.modules\n"
    )
    arguments = ["reid", "identify", gallery_path, queries_directory / "0.png"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, timeout=300)
