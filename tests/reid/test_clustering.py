import csv

import cv2
import numpy as np
import pytest

from siamfc import InputError
from siamfc.reid import Gallery, cluster_photos, find_photos
from tests.helpers.cli import run_cli_in_process
from tests.reid.spotted import SIZE, render_spotted_animal

LONG_PREFIX = "2026-05-14_northern-waterhole_camera-trap-07_sequence"
VIEW_COUNTS = (3, 2, 1)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The results of `cluster` for photos named LONG_PREFIX-IDENTITY-VIEW.png."""
    directory = tmp_path_factory.mktemp("cluster")
    (directory / "photos").mkdir()
    for identity_index, view_count in enumerate(VIEW_COUNTS):
        for view_index in range(view_count):
            path = directory / f"photos/{LONG_PREFIX}-{identity_index}-{view_index}.png"
            cv2.imwrite(str(path), render_spotted_animal(identity_index, view_index))
    (directory / "photos/damaged.jpg").write_bytes(b"\xff\xd8 no")
    options = ["--out", directory / "labels.csv", "--sheet", directory / "sheet.html"]
    completed_process = run_cli_in_process("reid", "cluster", directory / "photos", *options)
    assert "Sorted 6 photos into 3 probable individuals, 1 of them with one photo" in completed_process.stderr
    assert "damaged.jpg" in completed_process.stderr
    return directory


def test_cluster_table_enrolls_as_gallery_that_identifies_by_pattern(directory):
    with Gallery(directory / "spotted.gallery") as gallery:
        gallery.enroll(find_photos(directory / "photos", directory / "labels.csv"))
        assert [len(names) for names in gallery.identities().values()] == list(VIEW_COUNTS)
        best_match = gallery.identify(render_spotted_animal(1, 9))[0]
        assert (best_match.identity, best_match.score > 0.9) == ("individual-2", True)
        assert gallery.identify(render_spotted_animal(9, 0))[0].identity is None


def test_cluster_sheet_shows_whole_names_and_selected_points(directory, browser):
    page = browser.new_page()
    page.goto((directory / "sheet.html").as_uri())
    expected_headings = ["individual-1: 3 photos", "individual-2: 2 photos", "Photos without a match"]
    assert page.locator("h2").all_text_contents() == expected_headings
    assert page.evaluate("[...document.querySelectorAll('b')].every(name => name.scrollWidth <= name.clientWidth)")
    section = page.locator("section").first
    card = section.get_by_role("button").last
    card.press("Enter")
    assert section.locator("svg image").last.get_attribute("href") == card.locator("img").get_attribute("src")
    assert section.locator("svg line").count() > 10


def test_cluster_links_boxes_of_one_individual_and_keeps_them(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.hstack([render_spotted_animal(0, index) for index in range(3)]))
    rows = "".join(f"a.png,{SIZE * index},0,{SIZE},{SIZE}\n" for index in range(3))
    (tmp_path / "boxes.csv").write_text("Image,x,y,w,h\n" + rows)
    options = ["--boxes", tmp_path / "boxes.csv", "--sheet", tmp_path / "sheet.html"]
    output = run_cli_in_process("reid", "cluster", tmp_path / "a.png", *options).stdout
    clustered = {(row["Id"], float(row["x"])) for row in csv.DictReader(output.splitlines())}
    assert clustered == {("individual-1", SIZE * index) for index in range(3)}


def test_cluster_accepts_one_photo(directory):
    [photo] = find_photos(directory / f"photos/{LONG_PREFIX}-0-0.png")
    [[member]] = cluster_photos([photo])
    assert (member.photo, member.score) == (photo, None)


@pytest.mark.parametrize("threshold, expected_text", [(1, "threshold must be"), (0.9, "No photo could be read")])
def test_cluster_rejects_invalid_input(directory, threshold, expected_text):
    with pytest.raises(InputError, match=expected_text):
        cluster_photos(find_photos(directory / "photos/damaged.jpg"), threshold=threshold)
