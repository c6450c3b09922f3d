"""Exports that run on a background thread, with progress and cancellation."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from siamfc.annotation.web.security import generate_token
from siamfc.errors import InputError
from siamfc.formats.export import ExportCancelledError

logger = logging.getLogger(__name__)


class JobResult(NamedTuple):
    path: Path
    # Sentences for the user.
    report: str


@dataclass
class Job:
    state: Literal["running", "completed", "cancelled", "failed"] = "running"
    stage: str = "Exporting"
    completed_count: int = 0
    total_count: int = 0
    result: JobResult | None = None
    error_message: str | None = None
    cancel_event: threading.Event = field(default_factory=threading.Event)

    def set_progress(self, completed_count: int, total_count: int) -> None:
        self.completed_count = completed_count
        self.total_count = total_count


class JobRegistry:
    """Each job's id is a secret token, because a download link cannot send the API token in a header."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._threads: list[threading.Thread] = []

    def start_job(self, task: Callable[[Job], JobResult]) -> str:
        job_id = generate_token()
        self._jobs[job_id] = Job()
        thread = threading.Thread(target=_run_job, args=[self._jobs[job_id], task])
        thread.start()
        self._threads.append(thread)
        return job_id

    def find_job(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def close(self) -> None:
        """Cancel all jobs, and wait until they have removed their partial output."""
        for job in self._jobs.values():
            job.cancel_event.set()
        for thread in self._threads:
            thread.join()


def _run_job(job: Job, task: Callable[[Job], JobResult]) -> None:
    try:
        job.result = task(job)
        job.state = "completed"
    except ExportCancelledError:
        job.state = "cancelled"
    except (InputError, OSError) as error:
        job.error_message = str(error)
        job.state = "failed"
    except Exception:
        logger.exception("The export failed.")
        job.error_message = "The export failed because of an internal error. The server's output has the traceback."
        job.state = "failed"
