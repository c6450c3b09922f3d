"""Real mouse and keyboard events for a window under Xvfb."""

import subprocess
import time

from tests.helpers.system import wait_until

# X11 has no acknowledgment that the application handled an event.
EVENT_DELAY_SECONDS = 0.1


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True).stdout.split()


def find_window(title, width):
    for window_id in run_xdotool("search", "--onlyvisible", "--name", title):
        if f"WIDTH={width}" in run_xdotool("getwindowgeometry", "--shell", window_id):
            return window_id
    return None


class Desktop:
    """Sends events to the window with this title and width, in the coordinates of its image."""

    def __init__(self, title, width):
        self.window_id = wait_until(lambda: find_window(title, width))
        time.sleep(3 * EVENT_DELAY_SECONDS)

    def drag(self, start, end):
        delay = ("sleep", EVENT_DELAY_SECONDS)
        for point, action in ((start, "mousedown"), (end, "mouseup")):
            run_xdotool("mousemove", "--window", self.window_id, *map(round, point), *delay, action, 1, *delay)

    def press(self, key):
        delay = ("sleep", EVENT_DELAY_SECONDS)
        run_xdotool("windowfocus", self.window_id, *delay, "key", key, *delay)
