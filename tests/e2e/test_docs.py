"""The examples in the README, the manual and the model cards run, and their links resolve."""

import math
import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from siamfc import Result
from siamfc.annotation import Project
from siamfc.cli import app
from siamfc.geometry.boxes import compute_iou
from siamfc.models.registry import BUNDLED_TRACKERS, find_weights
from siamfc.models.weights_file import read_weights_file
from tests.helpers.cli import run_cli_in_process
from tests.helpers.media import write_identities, write_video

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("tracker/weights/*.md"))]
EXAMPLE_BOX = "290,85,60,40"
# The examples on the other pages need a camera, or a dataset and a long time, so they are only parsed.
EXECUTED_PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in ("tracking", "detections", "analysis", "annotation", "reid", "porting")),
]
# These wait for a user.
UNEXECUTED_COMMANDS = ("annotate", "live")
OUTPUT_OPTIONS = ("--out", "--video", "--sheet")


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def find_commands(page):
    """Return the arguments of each siamfc command in the page's shell examples."""
    lines = "".join(find_code_blocks(page, "sh")).splitlines()
    commands = [re.search(r"(?:^|\./run |-m )siamfc (.*)", part.strip()) for line in lines for part in line.split("&&")]
    return [shlex.split(match[1], comments=True) for match in commands if match]


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def example_directory(tmp_path, images, monkeypatch):
    """The current directory, with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mp4", images)
    return tmp_path


PYTHON_EXAMPLES = {
    f"{page.name}-{index}": code for page in PAGES for index, code in enumerate(find_code_blocks(page, "python"))
}


@pytest.mark.parametrize("name", PYTHON_EXAMPLES)
def test_python_example_finds_the_target(name, example_directory, clip):
    printed_values = []
    variables = {"print": lambda *values: printed_values.extend(values)}
    exec(PYTHON_EXAMPLES[name], variables)
    boxes = [value for value in printed_values if isinstance(value, tuple) and len(value) == 4]
    if isinstance(variables.get("result"), Result) and not boxes:
        boxes = [variables["result"].box]
    if "Gallery" in variables:
        assert printed_values[0] == "Nemo"
    elif "trajectory" in variables:
        centers = [clip.get_ground_truth(index).center for index in range(30)]
        length = sum(math.dist(*pair) for pair in pairwise(centers))
        assert printed_values[0] == pytest.approx(0.5 * length, rel=0.1)
    else:
        assert compute_iou(boxes[0], [clip.get_ground_truth(index) for index in range(30)]).max() > 0.6


@pytest.mark.parametrize("page", [page for page in PAGES if find_commands(page)], ids=lambda page: page.name)
def test_shell_examples_parse(page):
    for arguments in find_commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("siamfc", arguments)


@pytest.mark.slow
@pytest.mark.parametrize("page", EXECUTED_PAGES, ids=lambda page: page.name)
def test_shell_examples_run(page, example_directory):
    (example_directory / "keyframes.csv").write_text(f"frame,x,y,w,h\n0,{EXAMPLE_BOX}\n")
    (example_directory / "det.txt").write_text(f"1,-1,{EXAMPLE_BOX},0.9,-1,-1,-1\n")
    (example_directory / "videos.csv").write_text(f"video,x,y,w,h\nclip.mp4,{EXAMPLE_BOX}\n")
    (example_directory / "train.csv").write_text("Image,Id\nada/0.png,ada\nbob/0.png,bob\n")
    for name in ("photos", "new-photos", "train"):
        write_identities(example_directory / name, ["ada", "bob"], [0])
    assert run_cli_in_process("reid", "enroll", "known.gallery", "photos").returncode == 0
    with Project("clip.mp4.siamfc", "clip.mp4") as project:
        project.add(0, (400, 310, 60, 40))

    for arguments in find_commands(page):
        if arguments[0] not in UNEXECUTED_COMMANDS:
            completed_process = run_cli_in_process(*arguments)
            assert completed_process.returncode == 0, completed_process.stderr
            for option, value in pairwise(arguments):
                assert option not in OUTPUT_OPTIONS or Path(value).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", BUNDLED_TRACKERS)
def test_architecture_page_lists_every_setting(name):
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    keys = read_weights_file(find_weights(name)).settings.to_dict().keys() - {"architecture"}
    assert [key for key in keys if f"`{key}`" not in text] == []
