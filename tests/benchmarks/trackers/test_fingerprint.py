import ast
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import siamfc
from siamfc.benchmarks.trackers.fingerprint import compute_fingerprint, compute_source_digest, find_source_files
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.models.registry import find_weights

SPEC = TrackerSpec("run", "mobile")
# Fingerprinted code imports these, but they cannot change a result.
EXEMPT_MODULES = {
    # The frames and the initial box that it finds are part of the cache key.
    "siamfc.datasets.sequences",
    "siamfc.errors",
    "siamfc.io.atomic",
    "siamfc.io.paths",
    # Masks do not affect the boxes.
    "siamfc.segmentation",
    "siamfc.system.extras",
    "siamfc.system.parallel",
    # The benchmarks pass arrays.
    "siamfc.video.lazy_image",
}


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "alexnet"},
        {"backend": Backend.EAGER},
        {"scales": 3},
        {"recover": False},
        {"threads": 2},
        {"device": "cuda"},
    ],
    ids=str,
)
def test_fingerprint_depends_on_option(changes):
    assert compute_fingerprint(replace(SPEC, **changes)) != compute_fingerprint(SPEC)


def test_fingerprint_ignores_location_of_weights(tmp_path):
    path = find_weights("mobile").copy_into(tmp_path)
    assert compute_fingerprint(replace(SPEC, model=str(path))) == compute_fingerprint(SPEC)


def test_source_files_include_everything_that_they_import():
    source_paths = find_source_files()
    imported_modules = set()
    for path in source_paths.values():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "siamfc":
                imported_modules |= {f"siamfc.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("siamfc."):
                imported_modules.add(node.module)
    included_modules = {name.removesuffix(".__init__") for name in source_paths}
    assert "siamfc.tracking.localizers.mobile" in included_modules
    assert imported_modules - included_modules == EXEMPT_MODULES


@pytest.mark.slow
def test_source_digest_is_equal_in_installed_copy_with_unrelated_edits(tmp_path):
    # As in a wheel, the copy has directories in place of the clone's symbolic links.
    ignore = shutil.ignore_patterns("*.safetensors", "__pycache__")
    package = shutil.copytree(Path(siamfc.__file__).parent, tmp_path / "siamfc", ignore=ignore)
    for name in ("cli/bench.py", "benchmarks/accuracy/plots.py", "reid/__init__.py", "train/__init__.py"):
        with (package / name).open("a") as file:
            file.write("# edited\n")
    script = """
from siamfc.benchmarks.trackers.fingerprint import compute_source_digest
print(compute_source_digest())
with open("siamfc/tracking/state.py", "a") as file:
    file.write("# edited")
compute_source_digest.cache_clear()
print(compute_source_digest())
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    digest, digest_after_tracking_edit = output.split()
    assert digest == compute_source_digest()
    assert digest_after_tracking_edit != digest
