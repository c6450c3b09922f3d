"""The wheel is complete, and a plain install works without the optional dependencies."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.helpers.cli import assert_single_line_error

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGE_DIRECTORIES = PYPROJECT["tool"]["setuptools"]["package-dir"]
# Every Python process imports this at start-up. It hides the modules of the extras.
SITE_CUSTOMIZATION = """
import sys
from importlib.machinery import PathFinder

class PlainInstallFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in ("torch", "onnxscript", "scipy", "huggingface_hub", "distributed", "trackeval"):
            return None
        return super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = PlainInstallFinder
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    for name in PACKAGE_DIRECTORIES.values():
        shutil.copytree(ROOT / name, directory / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    program = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", program], cwd=directory, check=True, capture_output=True)
    [path] = directory.glob("dist/*.whl")
    return path


@pytest.fixture(scope="module")
def run_plain_install(wheel_path, tmp_path_factory):
    site_directory = tmp_path_factory.mktemp("site")
    shutil.unpack_archive(wheel_path, site_directory, "zip")
    (site_directory / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)

    def run(command, working_directory, **variables):
        environment = os.environ | {"PYTHONPATH": str(site_directory)} | variables
        arguments = [sys.executable, "-m", "siamfc", *command.split()]
        return subprocess.run(arguments, cwd=working_directory, env=environment, capture_output=True, text=True)

    return run


def test_wheel_contains_every_source_file(wheel_path):
    expected_names = {
        f"{package.replace('.', '/')}/{path.relative_to(ROOT / directory).as_posix()}"
        for package, directory in PACKAGE_DIRECTORIES.items()
        for path in (ROOT / directory).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    with zipfile.ZipFile(wheel_path) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("siamfc/")} == expected_names


@pytest.mark.parametrize(
    "commands",
    [
        ["track a.mp4 --box 290,85,60,40 --video tracked.mp4"],
        ["import a.mp4 keyframes.csv --format yolo --out dataset"],
        ["bench otb sequences --out report --workers 1"],
        ["reid enroll known.gallery photos", "reid identify known.gallery photos --sheet sheet.html"],
    ],
    ids=lambda commands: commands[0].split()[0],
)
def test_command_runs_without_extras(run_plain_install, working_directory, commands):
    for command in commands:
        completed_process = run_plain_install(command, working_directory)
        assert completed_process.returncode == 0, completed_process.stderr


@pytest.mark.parametrize(
    "command, extra",
    [
        ("train finetune-mobile --data sequences --out output", "train"),
        ("label a.mp4 --out output", "train"),
        ("track a.mp4 --box 290,85,60,40 --device cuda --out output", "train"),
        ("bench patches sequences --out output", "train"),
        ("bench otb sequences --model mobile-eager --out output", "train"),
        ("batch videos.csv --out output --cluster tcp://127.0.0.1:1", "cluster"),
    ],
)
def test_missing_extra_prints_the_install_command(run_plain_install, working_directory, command, extra):
    assert_single_line_error(run_plain_install(command, working_directory), f'pip install ".[{extra}]"')
    assert not (working_directory / "output").exists()


def test_missing_extra_restarts_through_the_launcher(run_plain_install, working_directory):
    completed_process = run_plain_install(
        "label a.mp4 --out output", working_directory, SIAMFC_LAUNCHER=shutil.which("echo")
    )
    assert completed_process.stdout == "--extra train siamfc label a.mp4 --out output\n"
