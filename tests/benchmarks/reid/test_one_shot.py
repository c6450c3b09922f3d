import gzip
import json

import numpy as np
import pytest

from siamfc.benchmarks.reid import one_shot
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import render_identity_image, write_identities


def write_omniglot(directory):
    characters = [f"{alphabet}/{character}" for alphabet in "ab" for character in "xyz"]
    write_identities(directory / "images_evaluation", characters, range(2), 48)
    run_directory = write_identities(directory / "all_runs/run01", "abcd", range(2))
    # The last two labels are swapped, so a perfect matcher is correct on half of the queries.
    lines = [f"run01/{query}/0.png run01/{label}/1.png\n" for query, label in zip("abcd", "abdc", strict=True)]
    (run_directory / "class_labels.txt").write_text("".join(lines))


def write_mnist(directory):
    images = np.array([render_identity_image(index % 10, index, 28)[..., 0] for index in range(40)])
    (directory / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images.tobytes()))
    (directory / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + bytes(range(10)) * 4))


@pytest.mark.slow
def test_one_shot_benchmark_reports_each_protocol(tmp_path, monkeypatch):
    monkeypatch.setattr(one_shot, "VERIFICATION_TRIPLET_COUNT", 100)
    monkeypatch.setattr(one_shot, "MNIST_EPISODE_COUNT", 40)
    write_omniglot(tmp_path)
    write_mnist(tmp_path)
    options = ["--mnist", tmp_path, "--model", "general", "--out", tmp_path]
    assert "nearest pixels" in run_cli_in_process("bench", "one-shot", tmp_path, *options).stdout

    report = json.loads((tmp_path / "one-shot.json").read_text())
    assert report["general"]["one_shot"] == 0.5
    assert report["general"]["verification"] > 0.5
    assert report["general"]["mnist"] > 0.7
    assert report["nearest pixels"]["one_shot"] == 0.5
    assert report["nearest pixels"].keys() == {"one_shot", "mnist"}
