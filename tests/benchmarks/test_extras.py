"""The tracking benchmarks in an installation without the optional dependencies."""

import json
import subprocess
import sys

import pytest

from siamfc.system import extras
from tests.helpers.cli import assert_single_line_error, run_cli_in_process

# Imports the slower benchmarks, runs the commands in its argument, and prints the names of the imported modules.
SCRIPT = """
import json, sys
import siamfc.benchmarks.annotation, siamfc.benchmarks.long_term.run, siamfc.benchmarks.toolkit
from siamfc.cli import app
for arguments in json.loads(sys.argv[1]):
    app(["bench", *arguments], standalone_mode=False)
print(*sys.modules)
"""


@pytest.mark.slow
def test_bench_commands_import_no_optional_dependency(otb_root, got10k_root, baseline_directory, tmp_path):
    baseline_options = ["--model", "nanotrack-v3", "--peers", baseline_directory]
    commands = [
        ["otb", otb_root / "Bolt", "--peers", baseline_directory, "--workers=1", "--out", tmp_path],
        ["got10k", got10k_root / "test", *baseline_options, "--workers=1", "--out", tmp_path],
        ["speed", *baseline_options, "--size=320x240", "--targets=1", "--rounds=1", "--frames=2", "--no-commands"],
    ]
    command = [sys.executable, "-c", SCRIPT, json.dumps(commands, default=str)]
    completed_process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert completed_process.returncode == 0, completed_process.stderr
    imported_modules = set(completed_process.stdout.splitlines()[-1].split())
    optional_modules = {module for modules in extras.EXTRA_MODULES.values() for module in modules}
    assert "siamfc.benchmarks.speed.run" in imported_modules
    assert not imported_modules & optional_modules


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("otb ROOT --model mobile --model mobile-eager", "train"),
        ("otb ROOT --device cuda", "train"),
        ("absence ROOT --model alexnet-eager", "train"),
        ("speed --device cuda", "train"),
        ("otb ROOT --cluster ADDRESS", "cluster"),
        ("absence ROOT --cluster ADDRESS", "cluster"),
        ("annotation ROOT --cluster ADDRESS", "cluster"),
    ],
)
def test_bench_reports_missing_extra_before_writing(arguments, extra, otb_root, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    # The address has an unknown scheme, so that nothing is contacted even if the check is missing.
    substitutions = {"ROOT": otb_root, "ADDRESS": "invalid://"}
    arguments = [substitutions.get(argument, argument) for argument in arguments.split()]
    completed_process = run_cli_in_process("bench", *arguments, "--out", tmp_path / "out")
    assert_single_line_error(completed_process, f"requires the {extra} extra")
    assert not (tmp_path / "out").exists()
