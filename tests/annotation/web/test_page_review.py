"""The timeline, playback and review, in Chromium."""

import pytest

from siamfc.formats.objects import ObjectAnnotation
from tests.helpers.system import wait_until


def assert_box_is_in_view(tab, box):
    bounds = tab.page.locator("#viewer").bounding_box()
    left, top = tab.to_screen_point(box.x, box.y)
    right, bottom = tab.to_screen_point(box.x + box.w, box.y + box.h)
    assert bounds["x"] <= left < right <= bounds["x"] + bounds["width"]
    assert bounds["y"] <= top < bottom <= bounds["y"] + bounds["height"]


def test_ranges_are_dragged_resized_and_cleared(open_page, project, ground_truth):
    project.add(0, ground_truth[0])
    tab = open_page()
    tab.drag_on_row(3, 8)
    tab.click("#range-bar [data-command=reviewed]")
    tab.drag_on_row(14, 10)
    tab.press_keys("i")
    tab.drag_on_row(20, 24)
    tab.press_keys("a")
    ranges = [project.objects[0].get_ranges(kind) for kind in ("reviewed", "interpolated", "absent")]
    assert ranges == [((3, 9),), ((10, 15),), ((20, 25),)]

    tab.page.mouse.move(*tab.to_timeline_point(24.45, 0))
    tab.expect("#timeline-canvas").to_have_css("cursor", "ew-resize")
    tab.drag_on_row(24.45, 27)
    assert project.objects[0].absences == ((20, 28),)

    tab.page.mouse.dblclick(*tab.to_timeline_point(12, 0))
    tab.expect("#range-text").to_have_text("Frames 10 to 14")
    tab.press_keys("i")
    assert project.objects[0].get_ranges("interpolated") == ()

    reviewed_boxes = project.track_of(0).boxes[3:9].copy()
    tab.seek_frame(9)
    tab.press_keys("r")
    tab.draw_box((20, 20, 60, 60))
    tab.wait_until_tracked()
    assert project.track_of(0).boxes[3:9] == pytest.approx(reviewed_boxes)


def test_key_right_after_a_click_on_the_timeline_applies_to_the_new_frame(open_page, project, ground_truth):
    project.add(0, ground_truth[0])
    tab = open_page()
    delayed_requests = []
    tab.page.route("**/frame", lambda route: delayed_requests.append(route), times=1)
    tab.page.mouse.click(*tab.to_timeline_point(12, 0))
    for key in ("a", "Shift+ArrowRight", "Shift+A"):
        tab.page.keyboard.press(key)
    wait_until(lambda: tab.page.title() and delayed_requests, 30)
    assert project.objects[0].absences == ()
    delayed_requests[0].continue_()
    tab.wait_until_idle()
    assert project.objects[0].absences == ((12, 23),)

    tab.page.route("**/frame", lambda route: delayed_requests.append(route), times=1)
    tab.page.mouse.click(*tab.to_timeline_point(5, 0))
    tab.page.keyboard.press("b")
    wait_until(lambda: tab.page.title() and delayed_requests[1:], 30)
    delayed_requests[1].abort()
    tab.expect("#error").to_contain_text("the command was not run")
    tab.expect_frame(22)
    assert project.objects[0].absences == ((12, 23),)


def test_review_shows_each_uncertain_box_until_none_is_left(open_page, project, ground_truth):
    # The second keyframe is on the background, so the two directions disagree.
    project.add_objects([ObjectAnnotation("Nemo", keyframes={0: ground_truth[0], 29: (20, 280, 60, 40)})])
    tab = open_page()
    tab.expect("#review-status").to_contain_text("to review")
    tab.zoom_at(600, 20, 900)
    tab.press_keys("n")
    first_frame = tab.get_frame()
    assert first_frame == project.get_review_queue()[0].frame
    assert_box_is_in_view(tab, project.track_of(0).box(first_frame))
    tab.press_keys("Home", "p")
    tab.expect_frame(first_frame)
    tab.page.fill("#box-x", "5")
    tab.press_keys("Escape")
    assert first_frame not in project.objects[0].keyframes
    tab.wait_until_tracked()
    tab.press_keys("Enter")
    assert first_frame in project.objects[0].keyframes

    tab.press_keys("Delete", "End", "Delete")
    tab.wait_until_tracked()
    tab.press_keys("Home", ",", "End", ".", "v", "n")
    tab.expect("#review-status").to_have_text("Nothing left to review")
    tab.expect("#notice").to_have_text("Nothing is left to review.")


def test_playback_continues_during_a_pan_and_the_view_follows(open_page, project, ground_truth):
    project.add(11, ground_truth[11])
    tab = open_page()
    tab.page.mouse.move(*tab.to_screen_point(300, 200))
    tab.press_keys(">", ">", " ")
    tab.page.mouse.down(button="right")
    tab.expect_frame(29)
    tab.page.mouse.up(button="right")

    tab.press_keys("ArrowDown", "c", "w", "Shift+ ")
    tab.expect_frame(0)
    tab.press_keys("]")
    tab.expect_frame(11)
    x, y, w, h = ground_truth[11]
    bounds = tab.page.locator("#viewer").bounding_box()
    center = (bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2)
    assert tab.to_screen_point(x + w / 2, y + h / 2) == pytest.approx(center, abs=1)
    image_with_trail = tab.read_viewer()
    tab.press_keys("w")
    assert tab.read_viewer() != image_with_trail
