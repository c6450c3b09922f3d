import json

import cv2
import numpy as np
import pytest

from siamfc.benchmarks.reid.patches import NETWORKS, compute_fpr95
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import render_identity_image, write_images

EPOCH_COUNT = 3
DISPARITY = 9


def render_scene(scene_index):
    """A grayscale mosaic of 512 by 384 pixels."""
    tiles = [render_identity_image(16 * scene_index + index, 0)[..., 0] for index in range(12)]
    return np.block([tiles[0:4], tiles[4:8], tiles[8:12]])


def write_oxford_scene(directory, image):
    homography = np.vstack([cv2.getRotationMatrix2D((256, 192), 25, 0.9), [0, 0, 1]])
    write_images(directory, [image, cv2.warpPerspective(image, homography, (512, 384))], "img{}.png")
    np.savetxt(directory / "H1to2p", homography)


def write_middlebury_scene(directory, image):
    disparities = np.full_like(image, 3 * DISPARITY)
    files = {"view1": image, "view5": np.roll(image, -DISPARITY, 1), "disp1": disparities, "disp5": disparities}
    for name, content in files.items():
        write_images(directory, [content], f"{name}.png")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    write_oxford_scene(root / "a", render_scene(0))
    write_oxford_scene(root / "b", render_scene(1))
    write_middlebury_scene(root / "c", render_scene(2))
    options = ["--out", root / "out", "--pairs", 300, "--epochs", EPOCH_COUNT]
    completed_process = run_cli_in_process("bench", "patches", root, *options)
    assert completed_process.returncode == 0, completed_process.stderr
    report = json.loads((root / "out/patches.json").read_text())
    assert f"{report['test_pairs']} test pairs" in completed_process.stdout
    return report


@pytest.mark.slow
def test_patch_experiment_tests_on_held_out_scene(report):
    assert report["test_scenes"] == ["b"]


@pytest.mark.slow
def test_row_profiles_correlate_only_in_matching_pairs(report):
    assert report["row_profiles"]["matching"]["correlation"] > 0.9
    assert abs(report["row_profiles"]["not matching"]["correlation"]) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_patch_network_learns(report, name):
    # Chance is 0.95.
    assert report[name]["fpr95"] < 0.15
    assert report[name]["loss_by_epoch"][-1] < report[name]["loss_by_epoch"][0]
    assert len(report[name]["held_out_accuracy_by_epoch"]) == EPOCH_COUNT


def test_fpr95_uses_threshold_at_95_percent_recall():
    positive_logits = np.arange(101.0)
    assert compute_fpr95(positive_logits, negative_logits=np.array([0.0, 4.9, 5.0, 50.0])) == 0.5
