import json

import pytest

from siamfc.reid import Gallery, find_photos
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import write_identities


@pytest.mark.slow
def test_gallery_benchmark_times_padded_copy(tmp_path):
    gallery_path = tmp_path / "known.gallery"
    with Gallery(gallery_path) as gallery:
        gallery.enroll(find_photos(write_identities(tmp_path / "photos", "abcdefgh", range(3))))
    content = gallery_path.read_bytes()
    queries_directory = write_identities(tmp_path / "queries", "abcdefghi", [7])

    options = ["--size", 2000, "--out", tmp_path]
    assert run_cli_in_process("bench", "gallery", gallery_path, queries_directory, *options).returncode == 0
    report = json.loads((tmp_path / "gallery.json").read_text())
    assert report.keys() == {"same_top_five", "photos", "opening_seconds", "query_ms_median", "query_ms_worst"}
    assert report["photos"] == 2000
    assert report["same_top_five"] == 1
    assert report["query_ms_median"] > 0
    assert gallery_path.read_bytes() == content
