"""Converts the values of --model and --peers to tracker specs."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from siamfc.benchmarks.trackers.baselines import BASELINES, find_baseline_files
from siamfc.benchmarks.trackers.external import create_external_tracker, is_class_name
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.errors import InputError
from siamfc.inference.engine import check_device_name
from siamfc.inference.loader import load_weights
from siamfc.io.paths import sanitize_filename
from siamfc.models.registry import BUNDLED_TRACKERS, find_weights
from siamfc.system.extras import require_extra

# Every training run names its weights model.safetensors, so the run's directory identifies them.
TRAINING_OUTPUT_STEM = "model"


def _make_bundled_specs() -> dict[str, TrackerSpec]:
    specs = []
    for model in BUNDLED_TRACKERS:
        specs.append(TrackerSpec(model, model))
        specs.append(TrackerSpec(f"{model}-no-recovery", model, recover=False))
        # The eager AlexNet stands for the usual SiamFC implementation, so it runs the paper's three-scale search.
        specs.append(TrackerSpec(f"{model}-eager", model, Backend.EAGER, scales=3 if model == "alexnet" else None))
    specs.append(TrackerSpec("mobile-every-frame", "mobile", every_frame=True))
    for scales in (3, 5):
        specs.append(TrackerSpec(f"alexnet-{scales}-scales", "alexnet", scales=scales))
    return {spec.name: spec for spec in specs}


BUNDLED_SPECS = _make_bundled_specs()


def select_trackers(
    models: list[str],
    baseline_directory: Path | None = None,
    threads: int = 1,
    device: str = "cpu",
    allows_external: bool = False,
) -> list[TrackerSpec]:
    """Return a spec for each distinct item of `models`, in order.

    Args:
        models: Keys of `BUNDLED_SPECS` or `BASELINES`, or paths of weights files.
        baseline_directory: Contains the baselines' model files. If `models` names no baseline, every baseline that
            can run is appended.
        threads: The number of threads for each tracker.
        device: The device for siamfc's trackers.
        allows_external: Whether an item of `models` may also be module:Class.

    Raises:
        InputError: If a model is missing or damaged, if `device` is invalid, or if two trackers have the same name.
        MissingExtraError: If a tracker requires PyTorch, and the `train` extra is not installed.
    """
    if not allows_external and any(map(is_class_name, models)):
        raise InputError("Only the accuracy benchmarks, such as `bench otb`, take a --model of the form module:Class.")
    specs = [_make_spec(model, baseline_directory) for model in dict.fromkeys(models)]
    if baseline_directory and not any(spec.is_baseline for spec in specs):
        specs += _find_available_baselines(baseline_directory)
    check_unique_tracker_names([spec.name for spec in specs])

    specs = [replace(spec, threads=threads, device="cpu" if spec.is_baseline else device) for spec in specs]
    # A worker would raise the same errors, but only after the results of other trackers had been written.
    for spec in specs:
        check_device_name(spec.device)
        if spec.uses_torch:
            require_extra("train", f"Running {spec.name} on device={spec.device!r}")
    return specs


def make_weights_spec(model: str | Path) -> TrackerSpec:
    """Return the spec with default options for a bundled tracker's name or the path of a weights file."""
    if model in BUNDLED_TRACKERS:
        return BUNDLED_SPECS[str(model)]
    path = find_weights(model).resolve()
    name = path.parent.name if path.stem == TRAINING_OUTPUT_STEM else path.stem
    return TrackerSpec(name, str(path))


def check_unique_tracker_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"Two trackers would both be named {name}. Rename the file or directory of one.")


def _make_spec(model: str, baseline_directory: Path | None) -> TrackerSpec:
    if model in BASELINES:
        return TrackerSpec(model, model, Backend.BASELINE, find_baseline_files(model, baseline_directory))
    if model in BUNDLED_SPECS:
        return BUNDLED_SPECS[model]
    if is_class_name(model):
        return TrackerSpec(sanitize_filename(str(create_external_tracker(model).name)), model, Backend.EXTERNAL)
    # Raises for a damaged file now, before any tracker has run.
    load_weights(model)
    return make_weights_spec(model)


def _find_available_baselines(directory: Path) -> list[TrackerSpec]:
    specs = []
    for name in BASELINES:
        with suppress(InputError):
            specs.append(_make_spec(name, directory))
    if not any(spec.baseline_files for spec in specs):
        patterns = [pattern for baseline in BASELINES.values() for pattern in baseline.file_patterns]
        raise InputError(f"Found no baseline's model files in {directory}. Looked for {', '.join(patterns)}.")
    return specs
