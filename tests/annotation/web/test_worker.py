import threading
from contextlib import closing

import pytest

from siamfc import InputError, MultiTracker
from siamfc.annotation import Project
from siamfc.annotation.web.worker import TrackingWorker, WorkerState
from tests.helpers.system import wait_until


@pytest.fixture
def project(tmp_path, video):
    """A project that no server tracks."""
    with Project(tmp_path / "fish.siamfc", video) as project:
        yield project


def test_worker_reports_an_error_and_retries_on_resume(project, ground_truth):
    errors = [InputError("The model is damaged.")]

    def create_tracker():
        if errors:
            raise errors.pop()
        return MultiTracker()

    project.add(0, ground_truth[0])
    with closing(TrackingWorker(project, create_tracker, lambda: None, threading.Lock())) as worker:
        worker.start()
        wait_until(lambda: worker.status == (WorkerState.FAILED, "The model is damaged."))
        worker.resume()
        wait_until(lambda: project.get_progress().is_complete)
        assert worker.status == (WorkerState.RUNNING, None)


def test_closed_worker_cannot_resume(project):
    worker = TrackingWorker(project, MultiTracker, lambda: None, threading.Lock())
    worker.start()
    worker.close()
    worker.resume()
    assert worker.status.state is WorkerState.CLOSED
