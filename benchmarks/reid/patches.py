"""Trains the Siamese, two-channel and two-branch patch networks with one recipe, and tests them on unseen scenes."""

import copy
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

from siamfc.benchmarks.reid.patch_pairs import ScenePatches, extract_patch_pairs, split_scenes
from siamfc.benchmarks.reid.row_profiles import ProfileStatistics, compute_profile_statistics, plot_profiles
from siamfc.benchmarks.reid.runs import FinishedRun, read_matcher_recipe, train_or_reuse
from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.reid import Matcher
from siamfc.train.engine.checkpoint import read_history

# Overrides of the `patches` recipe's [model] table, by network name.
NETWORKS = {
    "siamese": {"embedding": "patch", "head": "distance"},
    "two-channel": {"embedding": "pixels", "head": "two-channel"},
    "two-branch": {"embedding": "pixels", "head": "two-branch"},
}
RECALL_PERCENT = 95


@dataclass(frozen=True)
class NetworkMetrics:
    """The field names are keys in patches.json. FPR95 is the false positive rate at 95% recall."""

    # With negatives from any test scene.
    accuracy: float
    fpr95: float
    # With negatives from the anchor's scene, which are harder.
    same_scene_accuracy: float
    same_scene_fpr95: float
    training_seconds: float
    test_ms_a_pair: float
    loss_by_epoch: list[float]
    held_out_accuracy_by_epoch: list[float]


@dataclass(frozen=True)
class PatchReport:
    networks: dict[str, NetworkMetrics]
    # For "matching" and "not matching" pairs.
    row_profiles: dict[str, ProfileStatistics]
    test_scenes: list[str]
    test_pairs: int

    def to_json(self) -> dict[str, object]:
        content = asdict(self)
        return content.pop("networks") | content


class _TestPatches(NamedTuple):
    """Each array has a patch for each anchor."""

    anchors: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray
    same_scene_negatives: np.ndarray


def run_patch_experiment(
    roots: list[Path], output_directory: Path, pair_count: int, epoch_count: int, device: str
) -> PatchReport:
    """Train on `pair_count` matching pairs and test on half as many. Write the runs, patches.json and two plots."""
    split = split_scenes(roots)
    training_scenes = extract_patch_pairs(split.training_directories, pair_count)
    test_scenes = extract_patch_pairs(split.test_directories, pair_count // 2)
    test_patches = _make_test_patches(test_scenes)
    data_directory = output_directory / "patches"
    image_count = _write_training_patches(training_scenes, data_directory)

    base_recipe = read_matcher_recipe("patches")
    epoch_steps = math.ceil(image_count / base_recipe.batch_size)
    networks = {}
    for name, model_overrides in NETWORKS.items():
        model = base_recipe.model | model_overrides
        recipe = copy.replace(base_recipe, model=model, steps=epoch_count * epoch_steps, validate_every=epoch_steps)
        run = train_or_reuse(recipe, data_directory, output_directory / name, device)
        networks[name] = _evaluate_run(run, test_patches, epoch_steps, device)

    anchors = test_patches.anchors
    second_patches = {"matching": test_patches.positives, "not matching": test_patches.negatives}
    report = PatchReport(
        networks=networks,
        row_profiles={label: compute_profile_statistics(anchors, patches) for label, patches in second_patches.items()},
        test_scenes=[scene.name for scene in test_scenes],
        test_pairs=2 * len(anchors),
    )
    write_json(output_directory / "patches.json", report.to_json())
    _plot_training_curves(networks, output_directory / "curves.png")
    plot_profiles(anchors, second_patches, output_directory / "row-profiles.png")
    return report


def print_patch_report(report: PatchReport) -> None:
    header = ["Network", "Accuracy", "FPR95", "Accuracy, same scene", "FPR95, same scene"]
    header += ["Training, s", "Test, ms a pair"]
    rows = []
    for name, metrics in report.networks.items():
        rates = (metrics.accuracy, metrics.fpr95, metrics.same_scene_accuracy, metrics.same_scene_fpr95)
        times = (f"{metrics.training_seconds:.0f}", f"{metrics.test_ms_a_pair:.3f}")
        rows.append([name, *(f"{rate:.2%}" for rate in rates), *times])
    print_table(f"{report.test_pairs} test pairs, from {', '.join(report.test_scenes)}", header, rows)

    profile_rows = []
    for label, statistics in report.row_profiles.items():
        profile_rows.append([label, f"{statistics.correlation:.2f}", f"{statistics.variance_ratio:.2f}"])
    print_table("Row-mean profiles, as medians", ["Pairs", "Correlation", "Ratio of variances"], profile_rows)


def compute_accuracy(positive_logits: np.ndarray, negative_logits: np.ndarray) -> float:
    return float(np.mean([positive_logits > 0, negative_logits <= 0]))


def compute_fpr95(positive_logits: np.ndarray, negative_logits: np.ndarray) -> float:
    threshold = np.percentile(positive_logits, 100 - RECALL_PERCENT)
    return float(np.mean(negative_logits >= threshold))


def _make_test_patches(scenes: list[ScenePatches]) -> _TestPatches:
    """An anchor's negative is the positive of another anchor."""
    anchors, positives = np.concatenate([scene.pairs for scene in scenes]).swapaxes(0, 1)
    cycle = np.random.default_rng(0).permutation(len(positives))
    negatives = np.empty_like(positives)
    negatives[cycle] = positives[np.roll(cycle, 1)]
    same_scene_negatives = np.concatenate([np.roll(scene.pairs[:, 1], 1, 0) for scene in scenes])
    return _TestPatches(anchors, positives, negatives, same_scene_negatives)


def _write_training_patches(scenes: list[ScenePatches], data_directory: Path) -> int:
    """Write each pair as an identity with two images, and return the number of images."""
    image_count = 0
    for scene in scenes:
        for pair_index, pair in enumerate(scene.pairs):
            identity_directory = data_directory / scene.name / str(pair_index)
            identity_directory.mkdir(parents=True, exist_ok=True)
            for patch_index, patch in enumerate(pair):
                _, encoded = cv2.imencode(".png", patch)
                encoded.tofile(identity_directory / f"{patch_index}.png")
                image_count += 1
    return image_count


def _evaluate_run(run: FinishedRun, patches: _TestPatches, epoch_steps: int, device: str) -> NetworkMetrics:
    matcher = Matcher(run.weights_path, device=device)

    def compute_logits(second_patches: np.ndarray) -> np.ndarray:
        # The anchors are embedded for each call, so that the time for a pair includes both of its patches.
        return matcher.compute_logits(matcher.embed_images(patches.anchors), matcher.embed_images(second_patches))

    start_time = time.perf_counter()
    positive_logits = compute_logits(patches.positives)
    negative_logits = compute_logits(patches.negatives)
    same_scene_logits = compute_logits(patches.same_scene_negatives)
    test_seconds = time.perf_counter() - start_time
    scored_pair_count = len(positive_logits) + len(negative_logits) + len(same_scene_logits)

    history = read_history(run.weights_path.parent)
    return NetworkMetrics(
        accuracy=compute_accuracy(positive_logits, negative_logits),
        fpr95=compute_fpr95(positive_logits, negative_logits),
        same_scene_accuracy=compute_accuracy(positive_logits, same_scene_logits),
        same_scene_fpr95=compute_fpr95(positive_logits, same_scene_logits),
        training_seconds=run.training_seconds,
        test_ms_a_pair=1000 * test_seconds / scored_pair_count,
        loss_by_epoch=np.reshape(history.losses, (-1, epoch_steps)).mean(1).tolist(),
        held_out_accuracy_by_epoch=[record.score for record in history.validations if record.step % epoch_steps == 0],
    )


def _plot_training_curves(networks: dict[str, NetworkMetrics], path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    for name, metrics in networks.items():
        for axes, values in ((loss_axes, metrics.loss_by_epoch), (accuracy_axes, metrics.held_out_accuracy_by_epoch)):
            axes.plot(range(1, len(values) + 1), values, ".-", label=name)
    for axes, title in ((loss_axes, "Training loss"), (accuracy_axes, "Validation accuracy")):
        axes.set(xlabel="epoch", title=title)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=110)
