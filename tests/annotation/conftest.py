import numpy as np
import pytest

from siamfc.annotation import Project
from tests.annotation.scripted import ScriptedTracker, write_numbered_frames


@pytest.fixture
def project(tmp_path, video):
    with Project(tmp_path / "fish.siamfc", video) as project:
        yield project


@pytest.fixture(scope="session")
def ground_truth(clip, images):
    return np.array([clip.get_ground_truth(frame_index) for frame_index in range(len(images))])


@pytest.fixture(scope="session")
def numbered_frames(tmp_path_factory):
    return write_numbered_frames(tmp_path_factory.mktemp("numbered") / "frames")


@pytest.fixture
def scripted_project(tmp_path, numbered_frames):
    """Has the objects 0 and 1, each tracked by `ScriptedTracker` from a keyframe on frame 0."""
    with Project(tmp_path / "scripted.siamfc", numbered_frames) as project:
        project.add(0, (10, 10, 20, 20), "Nemo", "fish")
        project.add(0, (10, 70, 20, 20), "Claw", "crab")
        project.track(ScriptedTracker)
        yield project
