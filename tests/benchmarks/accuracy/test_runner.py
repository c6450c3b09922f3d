import os
import shutil
import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

from siamfc.benchmarks.accuracy.datasets import find_otb
from siamfc.benchmarks.accuracy.runner import run_trackers
from siamfc.benchmarks.trackers.selection import select_trackers
from siamfc.inference.loader import load_weights
from siamfc.models.weights_file import write_weights_file
from tests.benchmarks.support import read_json, run_bench
from tests.helpers.cli import start_cli
from tests.helpers.system import wait_until

pytestmark = pytest.mark.slow

COPY_COUNT = 30


@pytest.fixture
def copies_root(otb_root, tmp_path):
    """Enough copies of one sequence that a run can be interrupted."""
    for index in range(COPY_COUNT):
        shutil.copytree(otb_root / "Deer", tmp_path / "copies" / f"Copy{index}", copy_function=os.link)
    return tmp_path / "copies"


def list_cache_files(output_directory):
    return list(output_directory.glob("runs/[!.]*.npy"))


def test_run_trackers_reuses_results_only_for_identical_inputs(otb_root, tmp_path):
    [sequence] = find_otb(shutil.copytree(otb_root / "Bolt", tmp_path / "Bolt")).sequences
    weights = load_weights("mobile")
    weights_path = tmp_path / "custom.safetensors"
    write_weights_file(weights_path, weights)

    def measure_total_seconds(threads=1):
        """Only a cached run has exactly the time of an earlier one."""
        specs = select_trackers([str(weights_path)], threads=threads)
        [run] = run_trackers(specs, [sequence], tmp_path / "runs", worker_count=1)["custom"]
        return run.seconds.sum()

    totals = [measure_total_seconds()]
    assert measure_total_seconds() == totals[0]
    totals.append(measure_total_seconds(threads=2))
    changed_settings = msgspec.structs.replace(weights.settings, size_update_rate=0.1)
    write_weights_file(weights_path, replace(weights, settings=changed_settings))
    totals.append(measure_total_seconds())
    shutil.copy(sequence.frame_paths[0], sequence.frame_paths[3])
    totals.append(measure_total_seconds())
    assert len(set(totals)) == 4
    assert len(list((tmp_path / "runs").iterdir())) == 4


def test_bench_otb_resumes_after_kill(copies_root, tmp_path):
    process = start_cli("bench", "otb", copies_root, "--out", tmp_path, "--workers", 2)
    wait_until(lambda: list_cache_files(tmp_path))
    process.kill()
    # The pipes close only when the workers have exited too.
    process.communicate(timeout=60)
    assert len(list_cache_files(tmp_path)) < COPY_COUNT
    assert "Reusing" in run_bench("otb", copies_root, "--out", tmp_path, "--workers", 1).stderr
    by_sequence = read_json(tmp_path / "report.json")["mobile"]["by_sequence"]
    assert len({metrics["success"] for metrics in by_sequence.values()}) == 1


def test_bench_otb_finishes_when_cluster_worker_dies(copies_root, tmp_path):
    import distributed

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        worker_command = [sys.executable, "-m", "distributed.cli.dask_worker", address]
        worker_command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen(worker_command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            process = start_cli("bench", "otb", copies_root, "--out", tmp_path, "--cluster", address)
            wait_until(lambda: list_cache_files(tmp_path))
            workers[0].kill()
            assert len(list_cache_files(tmp_path)) < COPY_COUNT
            _, stderr = process.communicate(timeout=120)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert process.returncode == 0, stderr
    assert read_json(tmp_path / "report.json")["mobile"]["sequences"] == COPY_COUNT
