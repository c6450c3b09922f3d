import os
import subprocess
from itertools import islice

import pytest
from hypothesis import settings

from siamfc.datasets.synthetic import SyntheticVideo
from tests.helpers.media import write_video
from tests.helpers.system import require_executable

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# The other test processes occupy the other cores, so a thread pool would stall.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a browser or a window, and schedule the modules with the most slow tests first."""
    slow_counts = {}
    for item in items:
        if {"browser", "display"} & set(item.fixturenames):
            item.add_marker(pytest.mark.browser if "browser" in item.fixturenames else pytest.mark.window)
            item.add_marker(pytest.mark.slow)
        slow_counts[item.path] = slow_counts.get(item.path, 0) + bool(item.get_closest_marker("slow"))
    items.sort(key=lambda item: (-slow_counts[item.path], item.path))


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    """No test opens a window on the developer's own screen."""
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


@pytest.fixture(scope="session")
def clip():
    return SyntheticVideo(1)


@pytest.fixture(scope="session")
def images(clip):
    return [frame.image for frame in islice(clip.read_frames(), 30)]


@pytest.fixture(scope="session")
def box_option(clip):
    return ["--box", ",".join(f"{value:.2f}" for value in clip.get_ground_truth(0))]


@pytest.fixture
def video(tmp_path, images):
    return write_video(tmp_path / "fish.mp4", images)


@pytest.fixture
def display(no_display, monkeypatch):
    require_executable("xdotool")
    command = [require_executable("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x900x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # An emulated GPU is slower than none.
        yield playwright.chromium.launch(executable_path=require_executable("chromium"), args=["--disable-gpu"])


@pytest.fixture(scope="session")
def idle_pages():
    """The tabs of earlier tests, which are reused because a new one takes a second."""
    return []


@pytest.fixture
def open_tab(browser, idle_pages):
    """A function that opens the annotation page in a new tab. The test fails if a tab had a script error."""
    from tests.helpers.annotation_page import AnnotationPage

    tabs = []

    def open_url(url):
        page = idle_pages.pop() if idle_pages else browser.new_page(viewport={"width": 1280, "height": 720})
        tabs.append(AnnotationPage(page, url))
        return tabs[-1]

    yield open_url
    for tab in tabs:
        idle_pages.append(tab.release_page())
    assert [error for tab in tabs for error in tab.errors] == []
