import pytest

from siamfc import InputError
from siamfc.annotation import Project
from tests.helpers.media import write_video


@pytest.fixture
def project_path(project, ground_truth):
    """A closed project whose one object is tracked on frames 1 to 3."""
    project.mark_absent(project.add(0, ground_truth[0]), start=4)
    project.track()
    project.close()
    return project.path


def test_project_requires_the_new_path_of_a_moved_video(project_path, video):
    video.rename(video.with_name("moved.mp4"))
    with pytest.raises(InputError, match="--source"):
        Project(project_path)


def test_project_stores_the_new_path_of_a_moved_video(project_path, video):
    moved_video = video.rename(video.with_name("moved.mp4"))
    Project(project_path, moved_video).close()
    with Project(project_path) as project:
        assert project.video.source.path == moved_video
        assert project.get_progress() == (3, 3)


def test_project_finds_a_video_that_moved_with_it(project_path, video, tmp_path):
    directory = tmp_path / "elsewhere"
    directory.mkdir()
    video.move_into(directory)
    with Project(project_path.move_into(directory)) as project:
        assert project.get_progress() == (3, 3)


def test_project_rejects_a_changed_video(project_path, video, images):
    write_video(video, images[::-1])
    with pytest.raises(InputError, match="is not the video"):
        Project(project_path)


def test_accept_changed_keeps_keyframes_and_discards_tracklets(project_path, video, images):
    write_video(video, images[::-1])
    with Project(project_path, accept_changed=True) as project:
        assert project.get_progress() == (0, 3)
        assert project.objects[0].keyframes
