"""Helpers for the tests of the tracking benchmarks."""

import json

from tests.helpers.cli import run_cli_in_process


def run_bench(*arguments):
    """Run `siamfc bench` in this process, and assert that it succeeds."""
    completed_process = run_cli_in_process("bench", *arguments)
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process


def read_json(path):
    return json.loads(path.read_text())
