"""Drives the annotation page in a browser tab."""

import zipfile

from playwright.sync_api import expect

from tests.helpers.system import wait_until

expect.set_options(timeout=30_000)

# Resolves when the page has run every queued action, has saved every edit, and shows the frame at the playhead.
IDLE_SCRIPT = """async () => {
  const { enqueueAction } = await import("/actions/command-queue.js");
  const { waitUntilDisplayed } = await import("/actions/navigation.js");
  const { waitUntilSaved } = await import("/data/edit-queue.js");
  await new Promise(enqueueAction);
  await waitUntilSaved();
  await waitUntilDisplayed();
  await new Promise(requestAnimationFrame);
}"""
# Turns a request to another origin, which the server's content security policy blocks, into a script error.
POLICY_SCRIPT = "window.onsecuritypolicyviolation = (event) => { throw new Error(`Blocked ${event.blockedURI}`) }"


class AnnotationPage:
    def __init__(self, page, url):
        self.page = page
        self.errors = []
        self.page.on("pageerror", self._record_error)
        self.page.add_init_script(POLICY_SCRIPT)
        self.page.goto(url)
        self.wait_until_idle()

    def expect(self, selector):
        return expect(self.page.locator(selector))

    def click(self, selector):
        self.page.click(selector)
        self.wait_until_idle()

    def get_view(self):
        """Return the image's scale, and its left and top in the canvas."""
        return tuple(map(float, self.page.get_attribute("#viewer", "data-view").split(",")))

    def read_viewer(self):
        """Return the viewer's pixels, encoded."""
        return self.page.locator("#viewer").evaluate("(canvas) => canvas.toDataURL('image/jpeg')")

    def to_screen_point(self, x, y):
        scale, left, top = self.get_view()
        bounds = self.page.locator("#viewer").bounding_box()
        return bounds["x"] + left + x * scale, bounds["y"] + top + y * scale

    def to_timeline_point(self, frame_index, row_index):
        """A `row_index` of -1 is the ruler. The timeline must show all frames."""
        bounds = self.page.locator("#timeline-canvas").bounding_box()
        frame_count = int(self.page.inner_text("#position").split()[1]) + 1
        return bounds["x"] + (frame_index + 0.5) / frame_count * bounds["width"], bounds["y"] + 34 + 24 * row_index

    def zoom_at(self, x, y, wheel_distance=300):
        previous_view = self.get_view()
        self.page.mouse.move(*self.to_screen_point(x, y))
        self.page.mouse.wheel(0, -wheel_distance)
        wait_until(lambda: self.get_view() != previous_view, 30)

    def drag_on_screen(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)
        self.wait_until_idle()

    def drag_on_image(self, start, end, button="left"):
        self.drag_on_screen(self.to_screen_point(*start), self.to_screen_point(*end), button)

    def drag_on_row(self, start_frame, end_frame, row_index=0):
        self.drag_on_screen(
            self.to_timeline_point(start_frame, row_index), self.to_timeline_point(end_frame, row_index)
        )

    def draw_box(self, box):
        x, y, w, h = box
        self.drag_on_image((x + w, y + h), (x, y))

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def seek_frame(self, frame_index):
        self.page.fill("#frame", str(frame_index))
        self.press_keys("Enter")
        self.expect_frame(frame_index)

    def get_frame(self):
        return int(self.page.get_attribute("body", "data-frame"))

    def expect_frame(self, frame_index):
        self.expect("body").to_have_attribute("data-frame", str(frame_index))

    def wait_until_idle(self):
        self.page.evaluate(IDLE_SCRIPT)

    def wait_until_tracked(self):
        self.wait_until_idle()
        self.expect("#tracking").to_be_hidden()
        self.wait_until_idle()

    def download_export(self, directory):
        """Submit the open export dialog, and extract the zip file into `directory`."""
        with self.page.expect_download() as download:
            self.page.click("#export-submit")
        with zipfile.ZipFile(download.value.path()) as archive:
            archive.extractall(directory)
        return directory

    def release_page(self):
        """Return the browser's tab, without this page's state."""
        self.page.evaluate("sessionStorage.clear(); Storage.prototype.setItem = () => {}")
        self.page.remove_listener("pageerror", self._record_error)
        self.page.goto("about:blank")
        return self.page

    def _record_error(self, error):
        self.errors.append(error)
