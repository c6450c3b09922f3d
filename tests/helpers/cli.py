"""Runs the command line as a user does, and parses its output."""

import csv
import io
import logging
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import pytest

from siamfc.cli import main

CLI_COMMAND = [sys.executable, "-m", "siamfc"]
TEXT_COLUMNS = ("name", "label")


def run_cli(*arguments, **options):
    return subprocess.run([*CLI_COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def run_cli_in_process(*arguments):
    """Like `run_cli`, without the start-up time of a new interpreter and its imports."""
    argv = ["siamfc", *map(str, arguments)]
    stdout = io.StringIO()
    stderr = io.StringIO()
    # `main` changes process-wide state, which must not outlast the call.
    package_logger = logging.getLogger("siamfc")
    with (
        patch("sys.argv", argv),
        patch("gc.freeze"),
        patch.multiple(package_logger, handlers=[], propagate=True),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as raised,
    ):
        main()
    return subprocess.CompletedProcess(argv, raised.value.code or 0, stdout.getvalue(), stderr.getvalue())


def start_cli(*arguments):
    command = [*CLI_COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_single_line_error(completed_process, *expected_texts):
    assert completed_process.returncode != 0
    assert len(completed_process.stderr.strip().splitlines()) == 1, completed_process.stderr
    for expected_text in expected_texts:
        assert expected_text in completed_process.stderr


def parse_rows(csv_text):
    return [
        {column: cell if column in TEXT_COLUMNS else float(cell) for column, cell in row.items()}
        for row in csv.DictReader(io.StringIO(csv_text))
    ]


def parse_boxes(csv_text, target_id=0):
    return np.array([[row[column] for column in "xywh"] for row in parse_rows(csv_text) if row["id"] == target_id])
