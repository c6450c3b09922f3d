"""Runs independent jobs in a process pool or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager

from siamfc.errors import InputError, WorkerError
from siamfc.system.console import show_progress
from siamfc.system.extras import require_extra
from siamfc.system.threads import limit_decoder_threads

SCHEDULER_TIMEOUT_SECONDS = 10


@contextmanager
def run_jobs[Job, Output](
    function: Callable[[Job], Output], jobs: list[Job], worker_count: int, cluster: str | None, title: str
) -> Iterator[Iterator[tuple[int, Output]]]:
    """Yield an iterator of (job index, output) in order of completion. Leaving the block stops the workers.

    Args:
        function: Applied to each job. It and the jobs must be picklable.
        jobs: The arguments of `function`.
        worker_count: The number of processes. With one process or one job, `function` runs in this process.
        cluster: The address of a Dask scheduler to use instead of local processes.
        title: The progress bar's title.
    """
    completed_jobs = _dispatch_jobs(function, jobs, min(worker_count, len(jobs)), cluster)
    with show_progress(title, len(jobs)) as update_progress, closing(completed_jobs):

        def report_jobs() -> Iterator[tuple[int, Output]]:
            for completed_count, completed_job in enumerate(completed_jobs, 1):
                update_progress(completed_count)
                yield completed_job

        yield report_jobs()


def _dispatch_jobs[Job, Output](
    function: Callable[[Job], Output], jobs: list[Job], worker_count: int, cluster: str | None
) -> Generator[tuple[int, Output]]:
    if cluster:
        yield from _run_on_cluster(function, jobs, cluster)
    elif worker_count <= 1:
        yield from enumerate(map(function, jobs))
    else:
        yield from _run_in_process_pool(function, jobs, worker_count)


def _run_in_process_pool[Job, Output](
    function: Callable[[Job], Output], jobs: list[Job], worker_count: int
) -> Generator[tuple[int, Output]]:
    # Thread pools do not survive a fork.
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialize_worker, (worker_count,))
    try:
        job_indices = {pool.submit(function, job): index for index, job in enumerate(jobs)}
        for future in as_completed(job_indices):
            yield job_indices[future], future.result()
    except BrokenProcessPool:
        raise WorkerError("A worker process died, possibly from lack of memory. Try fewer --workers.") from None
    finally:
        pool.terminate_workers()


def _initialize_worker(worker_count: int) -> None:
    """Leave SIGINT to the parent process, and exit when the parent does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    limit_decoder_threads(worker_count)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_on_cluster[Job, Output](
    function: Callable[[Job], Output], jobs: list[Job], address: str
) -> Generator[tuple[int, Output]]:
    require_extra("cluster", "--cluster")
    import distributed

    try:
        client = distributed.Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler responds at {address}.") from None
    with client:
        # The scheduler reassigns the jobs of a worker that dies.
        futures = [client.submit(function, job, pure=False, priority=-index) for index, job in enumerate(jobs)]
        job_indices = {future.key: index for index, future in enumerate(futures)}
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield job_indices[future.key], future.result()
        except distributed.KilledWorker, distributed.CancelledError:
            message = "The cluster stopped, or one job repeatedly killed its workers. Run the command again to resume."
            raise WorkerError(message) from None
