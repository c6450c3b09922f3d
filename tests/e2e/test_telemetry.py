"""No command contacts a host or writes a device id."""

import os
import re
import subprocess
import sys

import pytest

from tests.helpers.system import require_executable

# ONNX Runtime disables its own telemetry when it detects a CI service, so only these variables are inherited.
INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "OMP_NUM_THREADS")
BOX = "290,85,60,40"
COMMANDS = {
    "demo": "demo",
    "track": f"track a.mp4 --box {BOX} --video tracked.mp4",
    "live": f"live a.mp4 --box {BOX} --no-window",
    "import": "import a.mp4 keyframes.csv --out filled.csv",
    "batch": "batch videos.csv --out projects --workers 2",
    "reid": "reid enroll known.gallery photos",
    "bench": "bench otb sequences --out report --workers 2",
    "train": "train recipe.toml --data photos --out run",
}


pytestmark = pytest.mark.slow


def assert_no_telemetry(python_arguments, working_directory):
    home_directory = working_directory.with_name("home")
    home_directory.mkdir()
    trace_path = working_directory.with_name("trace.txt")
    environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    environment["HOME"] = str(home_directory)
    strace = [
        require_executable("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        trace_path,
    ]
    subprocess.run([*strace, sys.executable, *python_arguments], cwd=working_directory, env=environment, check=True)
    assert re.findall(r".*AF_INET.*", trace_path.read_text()) == []
    assert list(home_directory.rglob(".onnxruntime")) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_command_sends_no_telemetry(command, working_directory):
    assert_no_telemetry(["-m", "siamfc", *COMMANDS[command].split()], working_directory)


@pytest.mark.parametrize("module", ["siamfc", "siamfc.benchmarks.toolkit"])
def test_import_sends_no_telemetry(module, working_directory):
    assert_no_telemetry(["-c", f"import {module}, onnxruntime"], working_directory)
