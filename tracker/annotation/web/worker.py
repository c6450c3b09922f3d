"""The thread that tracks while the user edits."""

import threading
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from siamfc.annotation.project import Project
from siamfc.annotation.propagation import TrackerFactory
from siamfc.errors import InputError


class WorkerState(Enum):
    """The states of a `TrackingWorker`. `pause`, `resume` and `close` apply in every state except `CLOSED`."""

    # Tracks whatever the keyframes require, and then waits for `wake`.
    RUNNING = auto()
    PAUSED = auto()
    # Paused by an error, which `resume` retries.
    FAILED = auto()
    CLOSED = auto()


class WorkerStatus(NamedTuple):
    state: WorkerState
    # Set in the state `FAILED`.
    error_message: str | None = None

    @property
    def is_running(self) -> bool:
        return self.state is WorkerState.RUNNING


class TrackingWorker:
    """Runs `Project.track` on a thread. Between frames, it releases `model_lock` and calls `wait_for_turn`."""

    def __init__(
        self,
        project: Project,
        create_tracker: TrackerFactory,
        wait_for_turn: Callable[[], None],
        model_lock: threading.Lock,
    ) -> None:
        self.status = WorkerStatus(WorkerState.RUNNING)
        self._project = project
        self._create_tracker = create_tracker
        self._wait_for_turn = wait_for_turn
        self._model_lock = model_lock
        self._status_lock = threading.Lock()
        self._wake_event = threading.Event()
        self._thread = threading.Thread(target=self._run_until_closed)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Check the project for new work, if the state is `RUNNING`."""
        self._wake_event.set()

    def pause(self) -> None:
        self._set_status(WorkerStatus(WorkerState.PAUSED))

    def resume(self) -> None:
        self._set_status(WorkerStatus(WorkerState.RUNNING))

    def close(self) -> None:
        self._set_status(WorkerStatus(WorkerState.CLOSED))
        self._thread.join()

    def _set_status(self, status: WorkerStatus) -> None:
        with self._status_lock:
            if self.status.state is not WorkerState.CLOSED:
                self.status = status
        self.wake()

    def _run_until_closed(self) -> None:
        self._run_task(self._prepare_project)
        while True:
            # The event is cleared before the state is read, so that no transition is missed.
            self._wake_event.clear()
            if self.status.state is WorkerState.CLOSED:
                return
            if self.status.is_running:
                self._run_task(self._track_project)
            self._wake_event.wait()

    def _run_task(self, task: Callable[[], None]) -> None:
        try:
            task()
        except (InputError, OSError) as error:
            self._set_status(WorkerStatus(WorkerState.FAILED, str(error)))

    def _prepare_project(self) -> None:
        # Build the frame index before pruning takes the project's lock, because a long video's takes seconds.
        len(self._project.video)
        self._project.prune_tracklets()

    def _track_project(self) -> None:
        with self._model_lock:
            self._project.track(self._create_tracker, self._should_stop)

    def _should_stop(self) -> bool:
        self._model_lock.release()
        try:
            self._wait_for_turn()
        finally:
            self._model_lock.acquire()
        return not self.status.is_running
