"""External programs, and polling."""

import os
import shutil
import time

import pytest


def require_executable(name):
    """Return the program's path. If it is missing, skip the test, or fail it in CI."""
    path = shutil.which(name)
    if path is None:
        if os.environ.get("CI"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"{name} is not installed")
    return path


def wait_until(condition, timeout_seconds=120):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.02)
    return value
