import shutil

import pytest
import yaml

from siamfc import InputError
from siamfc.annotation import ClassList, Project, Workspace
from siamfc.formats.export import export
from tests.annotation.scripted import ScriptedTracker, write_numbered_frames

BOX = (10, 10, 20, 20)


@pytest.fixture
def workspace(tmp_path):
    """Video a has a zebra, and video b has an ant."""
    for name in "abc":
        write_numbered_frames(tmp_path / "videos" / name, 3)
    workspace = Workspace([tmp_path / "videos"])
    for index, label in enumerate(["zebra", "ant"]):
        with workspace.open_project(index) as project:
            project.add(0, BOX, label=label)
    return workspace


def get_ids(classes):
    return {object_class.name: object_class.id for object_class in classes}


def test_directory_lists_each_video_once_and_no_export(tmp_path):
    filenames = ["b10.mp4", "b2.MOV", "b2.MOV.siamfc", "b2.jpg", "day/b10.mp4", "b10.mp4.exports/b10.video.mp4"]
    for filename in filenames:
        (tmp_path / filename).parent.mkdir(exist_ok=True)
        (tmp_path / filename).touch()
    entries = Workspace([tmp_path, tmp_path / "b10.mp4"]).entries
    assert [entry.name for entry in entries] == ["b2.MOV", f"{tmp_path.name}/b10.mp4", "day/b10.mp4"]


def test_directory_without_videos_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no videos"):
        Workspace([tmp_path])


def test_export_of_one_moved_project_has_the_shared_class_ids(workspace, tmp_path):
    with Project(shutil.copy(workspace.entries[1].project_path, tmp_path)) as project:
        project.track(ScriptedTracker)
        export(project.labels(), "yolo", tmp_path / "out")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == ["zebra", "ant"]
    assert (tmp_path / "out/labels/train/b_000000.txt").read_text().startswith("1 ")


def test_summary_is_stored_when_a_project_closes(workspace):
    assert workspace.read_summary(0) == (3, 1, 2, 0, 0, 1)
    assert workspace.read_summary(2) is None


def test_class_keeps_its_id_when_it_is_renamed_and_another_is_removed(workspace):
    with pytest.raises(InputError, match="a has objects"):
        workspace.remove_class(0)
    with workspace.open_project(0) as project:
        project.delete(0)
    workspace.remove_class(0)
    with workspace.open_project(1) as project:
        workspace.rename_class(1, "termite")
        assert project.objects[0].label == "termite"
        assert project.labels().class_names == ["unused 0", "termite"]
    assert get_ids(Workspace([entry.path for entry in workspace.entries[::-1]]).classes.get_classes()) == {"termite": 1}


def test_default_colors_and_hotkeys_are_distinct(tmp_path):
    class_list = ClassList(tmp_path / "classes.json")
    classes = [class_list.add_class(f"class {index}") for index in range(12)]
    assert len({object_class.color for object_class in classes}) == 12
    assert [object_class.hotkey for object_class in classes] == [*"1234567890", None, None]


@pytest.mark.parametrize("changes", [{"hotkey": "2"}, {"hotkey": "ab"}, {"color": "red"}, {"name": "ant"}])
def test_invalid_class_change_is_rejected(workspace, changes):
    classes = workspace.classes.get_classes()
    with pytest.raises(InputError, match=next(iter(changes))):
        workspace.classes.update_class(0, **changes)
    assert workspace.classes.get_classes() == classes
