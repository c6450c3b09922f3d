"""Hashes everything that determines a tracker's results, so that a stored result is reused only while it is valid."""

import hashlib
from dataclasses import asdict
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.models.registry import BUNDLED_VERIFIER, find_weights

# The packages and modules whose code runs between a frame's file and the stored box.
FINGERPRINTED_MODULES = (
    "siamfc.benchmarks.accuracy.runner",
    "siamfc.benchmarks.toolkit",
    "siamfc.benchmarks.trackers",
    "siamfc.detections",
    "siamfc.geometry",
    "siamfc.inference",
    "siamfc.io.images",
    "siamfc.io.tiff",
    "siamfc.io.tone_mapping",
    "siamfc.io.value_range",
    "siamfc.metrics",
    "siamfc.migrations",
    "siamfc.models",
    "siamfc.networks",
    "siamfc.results",
    "siamfc.system.threads",
    "siamfc.tracking",
)
# The fields of a spec that locate files. The files' contents are hashed instead, because paths differ by machine.
PATH_FIELDS = ("model", "baseline_files")


def compute_fingerprint(spec: TrackerSpec) -> str:
    """Return a hash of the tracker's options, its model files, its source code and the libraries' versions."""
    options = {field: value for field, value in asdict(spec).items() if field not in PATH_FIELDS}
    library_versions = [cv2.__version__, np.__version__, onnxruntime.__version__]
    if spec.uses_torch:
        library_versions.append(metadata.version("torch"))
    digest = hashlib.sha256(repr((options, library_versions, compute_source_digest())).encode())
    if spec.backend is Backend.EXTERNAL:
        digest.update(spec.model.encode())
        return digest.hexdigest()
    model_paths = (
        spec.baseline_files if spec.is_baseline else (find_weights(spec.model), find_weights(BUNDLED_VERIFIER))
    )
    for path in model_paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def compute_source_digest() -> str:
    """Return a hash of `FINGERPRINTED_MODULES`. It is the same in a clone and in an installed wheel."""
    digest = hashlib.sha256()
    for name, path in sorted(find_source_files().items()):
        # Reading as text normalizes the line endings, which Git may convert.
        digest.update(repr((name, path.read_text("utf-8"))).encode())
    return digest.hexdigest()


def find_source_files() -> dict[str, Path]:
    """Return the files of `FINGERPRINTED_MODULES`, by dotted name."""
    source_paths = {}
    for module_name in FINGERPRINTED_MODULES:
        # The import system locates each module, because a clone reaches some through symbolic links.
        module_spec = find_spec(module_name)
        assert module_spec and module_spec.origin, f"{module_name} does not exist"
        origin = Path(module_spec.origin)
        if module_spec.submodule_search_locations is None:
            source_paths[module_name] = origin
            continue
        for path in origin.parent.rglob("[!.]*.py"):
            relative_parts = path.relative_to(origin.parent).with_suffix("").parts
            source_paths[".".join((module_name, *relative_parts))] = path
    return source_paths
