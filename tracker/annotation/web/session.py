"""The server's state: the open projects of a workspace, each with its frames and its tracking worker."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from siamfc.annotation import Project, Workspace
from siamfc.annotation.propagation import TrackerFactory
from siamfc.annotation.web.edits import EditLog
from siamfc.annotation.web.frames import FrameSupplier
from siamfc.annotation.web.jobs import JobRegistry
from siamfc.annotation.web.worker import TrackingWorker

# The video on the page, and the previous one, whose tracking continues.
MAX_OPEN_PROJECT_COUNT = 2


class ProjectSession:
    """One open project, which it owns, and its background threads."""

    def __init__(self, project: Project, create_tracker: TrackerFactory, model_lock: threading.Lock) -> None:
        self.project = project
        self.edit_log = EditLog()
        self.frames = FrameSupplier(project.video)
        self.worker = TrackingWorker(project, create_tracker, self.frames.wait_until_idle, model_lock)
        # The number of requests and jobs that are using the session.
        self.user_count = 0
        self.frames.start()
        self.worker.start()

    def close(self) -> None:
        self.worker.close()
        self.frames.close()
        self.project.close()


class WorkspaceSession:
    """Opens projects on demand, and closes the least recently used. It is thread-safe, and is a context manager."""

    def __init__(self, workspace: Workspace, create_tracker: TrackerFactory) -> None:
        self.workspace = workspace
        self.create_tracker = create_tracker
        self.jobs = JobRegistry()
        # The trackers share one model, which runs on one thread at a time.
        self.model_lock = threading.Lock()
        self._sessions: OrderedDict[int, ProjectSession] = OrderedDict()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.jobs.close()
        with self._lock:
            while self._sessions:
                self._sessions.popitem()[1].close()

    @contextmanager
    def use_project(self, video_index: int) -> Iterator[ProjectSession]:
        """Yield the video's session, which stays open during the block. Raise `InputError` if it cannot be opened."""
        with self._lock:
            if video_index not in self._sessions:
                project = self.workspace.open_project(video_index)
                self._close_unused_sessions(MAX_OPEN_PROJECT_COUNT - 1)
                self._sessions[video_index] = ProjectSession(project, self.create_tracker, self.model_lock)
            self._sessions.move_to_end(video_index)
            session = self._sessions[video_index]
            session.user_count += 1
        try:
            yield session
        finally:
            with self._lock:
                session.user_count -= 1

    def _close_unused_sessions(self, max_open_count: int) -> None:
        for video_index, session in list(self._sessions.items()):
            if len(self._sessions) > max_open_count and session.user_count == 0:
                self._sessions.pop(video_index).close()
