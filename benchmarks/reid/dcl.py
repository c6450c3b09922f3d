"""An ablation of DCL: trains a plain classifier, one with destruction alone, and one with full DCL, for equal steps."""

import copy
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from siamfc.benchmarks.reid.activation_maps import plot_activation_maps
from siamfc.benchmarks.reid.runs import read_matcher_recipe, train_or_reuse
from siamfc.benchmarks.reporting import print_table, write_json
from siamfc.benchmarks.statistics import Interval, compute_bootstrap_interval
from siamfc.errors import InputError
from siamfc.io.tables import escape_csv_formula, read_table
from siamfc.reid import Matcher, Photo, find_photos
from siamfc.reid.preprocessing import load_photos

# The values of the recipe's `dcl`.
type DclVariant = Literal["off", "destruction", "full"]

VARIANT_TITLES: dict[DclVariant, str] = {
    "off": "Plain backbone",
    "destruction": "Destruction alone",
    "full": "Full DCL",
}
BASELINE_VARIANT: DclVariant = "off"
# Longer than any run, so that only the last step is validated.
VALIDATION_INTERVAL = 10**9
PLOTTED_PHOTO_COUNT = 7


@dataclass(frozen=True)
class VariantMetrics:
    """The field names are keys in dcl.json."""

    # The mean test accuracy, and that of each seed.
    accuracy: float
    by_seed: list[float]
    # The difference in accuracy from the plain classifier, and its 95% bootstrap interval over the test photos.
    gain: float
    interval: Interval


@dataclass(frozen=True)
class DclReport:
    variants: dict[DclVariant, VariantMetrics]
    training_photo_count: int
    test_photo_count: int
    step_count: int


def run_dcl_experiment(
    photos_directory: Path,
    split_path: Path,
    output_directory: Path,
    recipe_name: str,
    step_count: int | None,
    seed_count: int,
    device: str,
) -> DclReport:
    """Train and test each variant with each seed.

    Args:
        photos_directory: Has a subdirectory for each class.
        split_path: A CSV file with the columns image and train, which is 1 or 0.
        output_directory: Receives the runs, dcl.json and dcl.png.
        recipe_name: A built-in name or a path of a recipe with loss = "classes".
        step_count: Overrides the recipe's steps.
        seed_count: The number of runs of each variant.
        device: "cpu", "cuda" or "cuda:N".
    """
    training_photos, test_photos = _split_photos(photos_directory, split_path)
    labels_path = (output_directory / "train.csv").absolute()
    overrides = {
        "steps": step_count,
        "validation_fraction": 0,
        "validate_every": VALIDATION_INTERVAL,
        "data": [{"path": ".", "labels": str(labels_path)}],
    }
    base_recipe = read_matcher_recipe(recipe_name, **overrides)
    if base_recipe.loss != "classes":
        raise InputError(f'The recipe {recipe_name} has loss = "{base_recipe.loss}". Expected loss = "classes".')
    _write_labels(training_photos, labels_path)

    weights_paths: dict[DclVariant, list[Path]] = {variant: [] for variant in VARIANT_TITLES}
    for seed in range(seed_count):
        for variant in VARIANT_TITLES:
            recipe = copy.replace(base_recipe, dcl=variant, seed=seed)
            run = train_or_reuse(recipe, photos_directory, output_directory / f"{variant}-{seed}", device)
            weights_paths[variant].append(run.weights_path)

    # All runs have the same input size.
    preprocess_image = Matcher(weights_paths[BASELINE_VARIANT][0], device=device).preprocess_image
    test_set = list(load_photos(test_photos, preprocess_image))
    # A row for each seed, and a column for each test photo.
    correct = {}
    for variant, paths in weights_paths.items():
        correct[variant] = np.array([_check_predictions(Matcher(path, device=device), test_set) for path in paths])
    variants = {variant: _compute_metrics(correct[variant], correct[BASELINE_VARIANT]) for variant in VARIANT_TITLES}
    write_json(output_directory / "dcl.json", variants)

    stride = max(len(test_set) // PLOTTED_PHOTO_COUNT, 1)
    plotted_images = [image for _, image in test_set[::stride][:PLOTTED_PHOTO_COUNT]]
    first_seed_paths = {title: weights_paths[variant][0] for variant, title in VARIANT_TITLES.items()}
    plot_activation_maps(plotted_images, first_seed_paths, output_directory / "dcl.png")
    return DclReport(variants, len(training_photos), len(test_set), base_recipe.steps)


def print_dcl_report(report: DclReport) -> None:
    rows = []
    for variant, metrics in report.variants.items():
        gain = ""
        if variant != BASELINE_VARIANT:
            low, high = metrics.interval
            gain = f"{100 * metrics.gain:+.1f} [{100 * low:+.1f}, {100 * high:+.1f}]"
        by_seed = ", ".join(f"{accuracy:.1%}" for accuracy in metrics.by_seed)
        rows.append([VARIANT_TITLES[variant], f"{metrics.accuracy:.1%}", by_seed, gain])
    title = f"{report.test_photo_count} test photos, after {report.step_count} steps on {report.training_photo_count}"
    print_table(title, ["Training", "Accuracy", "By seed", "Gain, with 95% interval over photos"], rows)


def _split_photos(photos_directory: Path, split_path: Path) -> tuple[list[Photo], list[Photo]]:
    """Return the training photos and the test photos."""
    rows = read_table(split_path, ("image", "train"))
    is_training = {row.get_text("image"): row.get_float("train") != 0 for row in rows}
    listed_photos = [photo for photo in find_photos(photos_directory) if photo.name in is_training]
    training_photos = [photo for photo in listed_photos if is_training[photo.name]]
    test_photos = [photo for photo in listed_photos if not is_training[photo.name]]
    if not training_photos or not test_photos:
        raise InputError(f"{split_path} must list training and test photos, by their paths in {photos_directory}.")
    return training_photos, test_photos


def _write_labels(photos: list[Photo], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("Image", "Id"))
        for photo in photos:
            writer.writerow((escape_csv_formula(photo.name), escape_csv_formula(photo.identity or "")))


def _check_predictions(matcher: Matcher, test_set: list[tuple[Photo, np.ndarray]]) -> list[bool]:
    """Return whether each photo's most probable class is its identity."""
    class_indices = matcher.compute_class_probabilities(image for _, image in test_set).argmax(1)
    predictions = [matcher.settings.classes[index] for index in class_indices]
    return [prediction == photo.identity for prediction, (photo, _) in zip(predictions, test_set, strict=True)]


def _compute_metrics(correct: np.ndarray, baseline_correct: np.ndarray) -> VariantMetrics:
    accuracy_by_seed = correct.mean(1)
    gain_by_photo = correct.mean(0) - baseline_correct.mean(0)
    return VariantMetrics(
        accuracy=float(accuracy_by_seed.mean()),
        by_seed=accuracy_by_seed.tolist(),
        gain=float(gain_by_photo.mean()),
        interval=compute_bootstrap_interval(gain_by_photo),
    )
