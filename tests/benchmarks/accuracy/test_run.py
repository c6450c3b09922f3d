import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from siamfc.benchmarks.accuracy.datasets import find_otb
from tests.benchmarks.support import read_json, run_bench
from tests.helpers.media import write_ground_truth

pytestmark = pytest.mark.slow

# HTML and Matplotlib both treat some of its characters as markup.
COMPARISON_NAME = "<b>$oracle"


class OtbRun(NamedTuple):
    output_directory: Path
    report: dict
    stdout: str


@pytest.fixture(scope="module")
def otb_run(otb_root, tmp_path_factory):
    """`bench otb`, compared with a tracker whose results are the ground truth."""
    output_directory = tmp_path_factory.mktemp("otb_report")
    comparison_directory = output_directory / COMPARISON_NAME
    comparison_directory.mkdir()
    for sequence in find_otb(otb_root).sequences:
        mirror_name = sequence.name.replace(".", "-").lower()
        write_ground_truth(comparison_directory / f"{mirror_name}.txt", sequence.boxes, " ")
    completed_process = run_bench(
        "otb", otb_root, "--out", output_directory, "--compare", comparison_directory, "--workers", 1
    )
    return OtbRun(output_directory, read_json(output_directory / "report.json"), completed_process.stdout)


@pytest.fixture(scope="module")
def got10k_output_directory(got10k_root, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("got10k_report")
    run_bench("got10k", got10k_root, "--out", output_directory, "--workers", 1)
    return output_directory


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def test_otb_metrics_equal_toolkit(otb_run, make_otb_experiment):
    expected = make_otb_experiment(otb_run.output_directory / "results").report(["mobile"])["mobile"]["overall"]
    entry = otb_run.report["mobile"]
    assert entry["success"] > 0.2
    assert entry["success"] == pytest.approx(expected["success_score"], abs=1e-9)
    assert entry["precision"] == pytest.approx(expected["precision_score"], abs=1e-9)


def test_otb_interval_contains_mean(otb_run):
    entry = otb_run.report["mobile"]
    low, high = entry["intervals"]["success"]
    assert low < entry["success"] < high


def test_otb_report_groups_sequences_by_attribute(otb_run):
    assert otb_run.report["mobile"]["by_attribute"]["occlusion"]["sequences"] == 3


def test_otb_report_scores_comparison_results(otb_run):
    entry = otb_run.report[COMPARISON_NAME]
    assert entry["success"] == pytest.approx(20 / 21, abs=0.03)
    assert entry["fps"] is None


def test_otb_table_shows_split_with_metrics(otb_run):
    assert "OTB-2015 subset, 4 sequences" in otb_run.stdout
    assert f"{otb_run.report['mobile']['success']:.3f}" in otb_run.stdout


def test_html_report_is_self_contained(otb_run, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto((otb_run.output_directory / "report.html").as_uri())
    assert [url for url in urls if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]


def test_html_report_lists_ranked_trackers_with_sequences(otb_run, page):
    page.goto((otb_run.output_directory / "report.html").as_uri())
    assert page.locator("#summary tbody th").all_inner_texts() == [COMPARISON_NAME, "mobile"]
    assert page.locator("#sequences tbody tr").count() == 4
    assert page.locator("figure image").count() >= 8


def test_got10k_metrics_equal_toolkit(got10k_root, got10k_output_directory, tmp_path):
    from got10k.experiments import ExperimentGOT10k

    experiment = ExperimentGOT10k(str(got10k_root), "val", str(got10k_output_directory / "results"), str(tmp_path))
    expected = experiment.report(["mobile"])["mobile"]["overall"]
    entry = read_json(got10k_output_directory / "report.json")["mobile"]
    assert entry["ao"] == pytest.approx(expected["ao"], abs=1e-9)
    assert entry["sr50"] == pytest.approx(expected["sr"], abs=1e-9)
    assert entry["sr75"] == pytest.approx(expected["succ_curve"][75], abs=1e-9)


def test_got10k_submission_contains_only_test_split(got10k_root, got10k_output_directory, tmp_path):
    output_directory = got10k_output_directory.copy(tmp_path / "out")
    run_bench("got10k", got10k_root / "test", "--out", output_directory, "--workers", 1)
    names = [f"GOT-10k_Test_00000{number}" for number in (1, 2, 3)]
    expected_filenames = [f"{name}/{name}_{suffix}.txt" for name in names for suffix in ("001", "time")]
    with zipfile.ZipFile(output_directory / "mobile-submission.zip") as archive:
        assert archive.namelist() == expected_filenames
        assert np.loadtxt(archive.read(expected_filenames[0]).splitlines(), delimiter=",").shape == (12, 4)
