import pytest

from siamfc import InputError, MultiTracker
from siamfc.annotation import Workspace
from siamfc.annotation.web.session import WorkspaceSession
from tests.helpers.media import write_video


@pytest.fixture
def session(tmp_path, images):
    paths = [write_video(tmp_path / f"{name}.mp4", images[:2]) for name in "abcd"]
    paths[3].write_bytes(b"not a video")
    with WorkspaceSession(Workspace(paths), MultiTracker) as session:
        yield session


def visit_video(session, video_index):
    with session.use_project(video_index) as project_session:
        return project_session


def test_least_recently_used_project_is_closed(session):
    first, second, _, _ = (visit_video(session, video_index) for video_index in (0, 1, 0, 2))
    assert visit_video(session, 0) is first
    assert not second.worker.status.is_running
    assert visit_video(session, 1) is not second


def test_project_in_use_stays_open(session):
    with session.use_project(0) as first:
        for video_index in (1, 2):
            visit_video(session, video_index)
        assert first.project.add(0, [1, 1, 9, 9]) == 0


def test_damaged_video_leaves_the_others_usable(session):
    with pytest.raises(InputError, match=r"d\.mp4"):
        visit_video(session, 3)
    assert len(visit_video(session, 0).project.video) == 2
