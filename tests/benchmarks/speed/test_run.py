from typing import NamedTuple

import pytest

from tests.benchmarks.support import read_json, run_bench
from tests.helpers.cli import assert_single_line_error, run_cli_in_process


class SpeedRun(NamedTuple):
    report: dict
    stderr: str


@pytest.fixture(scope="module")
def speed_run(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("speed")
    options = ["--model=mobile", "--model=mobile-no-recovery", "--size=320x240", "--rounds=1", "--frames=2"]
    completed_process = run_bench("speed", *options, "--threads=1", "--out", output_directory)
    return SpeedRun(read_json(output_directory / "speed.json"), completed_process.stderr)


@pytest.mark.slow
def test_bench_speed_times_api_in_every_case(speed_run):
    cases = speed_run.report["api"]
    assert list(cases) == [f"320x240, {count} {size}" for size in ("small", "large") for count in (1, 16)]
    for timings in cases.values():
        assert 0 < timings["mobile"]["median_ms"] <= timings["mobile"]["p99_ms"]


@pytest.mark.slow
def test_bench_speed_measures_command_memory(speed_run):
    assert speed_run.report["command"]["320x240, 1 large"]["mobile"]["peak_mb"] > 20


@pytest.mark.slow
def test_bench_speed_compares_start_up_with_imports(speed_run):
    assert list(speed_run.report["start_up"]["320x240"]) == ["mobile", "import cv2, av, onnxruntime"]


@pytest.mark.slow
def test_bench_speed_omits_command_that_cannot_express_tracker(speed_run):
    assert list(speed_run.report["api"]["320x240, 1 large"]) == ["mobile", "mobile-no-recovery"]
    assert list(speed_run.report["command"]["320x240, 1 large"]) == ["mobile"]
    assert "mobile-no-recovery is timed through the Python API only" in speed_run.stderr


def test_bench_speed_rejects_unknown_size():
    assert_single_line_error(run_cli_in_process("bench", "speed", "--size", "8k"), "no size 8k", "720p")
