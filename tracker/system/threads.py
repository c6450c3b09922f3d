"""CPU counts and process-wide thread pools."""

import cv2

# The graphs are too small to keep more threads busy.
MAX_DEFAULT_THREAD_COUNT = 4
# Each decoder thread holds frames: about 6 MB at 1080p.
MAX_DECODER_THREAD_COUNT = 8

# Set in a worker process.
_decoder_thread_count: int | None = None


def get_cpu_count() -> int:
    """Return the number of cores within this process's affinity mask and container quota."""
    return cv2.getNumberOfCPUs()


def get_default_thread_count(reserved_cpu_count: int = 0) -> int:
    """Return the number of threads for a network, leaving `reserved_cpu_count` cores for other work."""
    return max(min(get_cpu_count() - reserved_cpu_count, MAX_DEFAULT_THREAD_COUNT), 1)


def get_decoder_thread_count() -> int:
    """Outside a worker process, there is a thread more than there are cores, because threads wait for each other."""
    return min(_decoder_thread_count or get_cpu_count() + 1, MAX_DECODER_THREAD_COUNT)


def limit_decoder_threads(process_count: int) -> None:
    """Give this process's video decoders their share of the cores, which `process_count` processes use at once."""
    global _decoder_thread_count
    _decoder_thread_count = max(get_cpu_count() // process_count, 1)


def configure_threads(opencv_thread_count: int = 0) -> None:
    """Size OpenCV's process-wide thread pool. Only commands and worker processes call this.

    The default of 0 disables the pool, which competes with the network's and the decoder's and does not survive a fork.
    """
    cv2.setNumThreads(opencv_thread_count)
