import re

import siamfc
from tests.helpers.cli import assert_single_line_error, run_cli_in_process


def test_version_option_prints_the_version():
    completed_process = run_cli_in_process("--version")
    assert completed_process.returncode == 0
    assert completed_process.stdout == f"siamfc {siamfc.__version__}\n"
    assert re.fullmatch(r"\d+\.\d+\.\d+", siamfc.__version__)


def test_no_arguments_prints_help():
    completed_process = run_cli_in_process()
    assert completed_process.returncode == 0
    assert "siamfc demo" in completed_process.stdout


def test_unknown_command_prints_single_line_error():
    assert_single_line_error(run_cli_in_process("trak"), "trak", "--help")
