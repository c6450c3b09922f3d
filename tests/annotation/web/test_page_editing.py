"""Boxes and objects, in Chromium."""

import pytest

from siamfc.formats.objects import FrameSpan, ObjectAnnotation
from siamfc.geometry.boxes import compute_iou
from tests.helpers.system import wait_until

FIRST_BOX = (50, 50, 60, 40)
SECOND_BOX = (400, 200, 80, 60)
HTML_NAME = "<img src=x onerror=alert(1)>"


def add_still_objects(project, *boxes):
    """Add objects that have a keyframe on every frame, and so need no tracking."""
    frame_indices = range(len(project.video))
    project.add_objects(
        ObjectAnnotation(f"still {index}", keyframes=dict.fromkeys(frame_indices, box))
        for index, box in enumerate(boxes)
    )


def get_first_box(project, object_id=0):
    return pytest.approx(project.objects[object_id].keyframes[0], abs=1)


def test_box_is_edited_by_mouse_keys_and_fields(open_page, project):
    add_still_objects(project, FIRST_BOX)
    tab = open_page()
    tab.zoom_at(80, 70)
    tab.drag_on_image((200, 120), (220, 130), "right")
    tab.drag_on_image((80, 70), (80, 70))
    tab.drag_on_image((110, 70), (120, 70))
    tab.drag_on_image((80, 70), (70, 70))
    assert get_first_box(project) == (40, 50, 70, 40)

    revision = project.revision
    x, y = tab.to_screen_point(80, 70)
    tab.drag_on_screen((x, y), (x + 2, y + 2))
    assert project.revision == revision

    for field, text in {"x": "30", "y": "20.5", "w": "100", "h": "45"}.items():
        tab.page.fill(f"#box-{field}", text)
    tab.press_keys("Enter", "Alt+ArrowRight", "Alt+ArrowRight", "Alt+Shift+ArrowUp")
    assert project.objects[0].keyframes[0] == (32, 20.5, 100, 44)
    tab.press_keys("Control+z")
    assert project.objects[0].keyframes[0] == (30, 20.5, 100, 45)

    tab.press_keys("o", "t", "l", "Alt+ArrowRight", "Shift+Delete")
    tab.expect("#notice").to_contain_text("is locked")
    annotation = project.objects[0]
    assert annotation.keyframes[0].x == 30
    assert annotation.get_ranges("occluded") == annotation.get_ranges("truncated") == ((0, 1),)

    tab.press_keys("l", "h")
    tab.drag_on_image((60, 40), (100, 60))
    assert get_first_box(project, 1) == (60, 40, 40, 20)


def test_drag_does_what_the_hint_says(open_page, project):
    project.add_objects([ObjectAnnotation("Ann", keyframes={29: FIRST_BOX}, absences=(FrameSpan(0, 29),))])
    tab = open_page()
    tab.press_keys("ArrowDown")
    tab.expect("#hint").to_contain_text("A plain drag adds a new object")
    width = project.video.width
    tab.drag_on_image((width - 50, 100), (width + 30, 150))
    assert get_first_box(project, 1) == (width - 50, 100, 50, 50)
    assert list(project.objects[0].keyframes) == [29]

    tab.press_keys("ArrowUp", "r")
    tab.expect("#hint").to_contain_text("redraw Ann")
    tab.draw_box(SECOND_BOX)
    assert get_first_box(project) == SECOND_BOX
    assert project.objects[0].absences == ((1, 29),)


def test_objects_are_swapped_split_merged_and_deleted(open_page, project):
    add_still_objects(project, FIRST_BOX, SECOND_BOX)
    tab = open_page()
    tab.press_keys("ArrowDown", "Shift+ArrowRight", "x")
    tab.press_keys("Enter")
    assert [project.track_of(0).box(frame_index) for frame_index in (9, 10)] == [FIRST_BOX, SECOND_BOX]

    tab.press_keys("Shift+ArrowRight", "s", "m")
    assert [annotation.absences for annotation in project.objects.values()] == [((20, 30),), (), ((0, 20),)]
    tab.press_keys("ArrowDown")
    assert len(project.objects) == 3
    tab.press_keys("Enter")
    assert list(project.objects) == [1, 2]
    assert project.objects[2].absences == ()

    tab.press_keys("Shift+Delete")
    tab.expect("#rows .name").to_have_text(["still 1"])


def test_rows_scroll_and_show_text_classes_and_distinct_colors(open_page, project):
    add_still_objects(project, *[(10 + 20 * index, 10, 15, 15) for index in range(20)])
    project.rename(19, HTML_NAME, "<b>")
    tab = open_page()
    tab.press_keys("ArrowUp")
    tab.expect("#rows .row:last-child").to_be_in_viewport()
    tab.expect("#rows .row:last-child").to_contain_text(f"{HTML_NAME} <b>")
    assert tab.page.locator("img, b").count() == 0
    swatches = tab.page.locator("#rows .swatch")
    assert len(set(swatches.evaluate_all("all => all.map((one) => getComputedStyle(one).backgroundColor)"))) == 20

    tab.click("[data-command=editClasses]")
    tab.page.locator(".class-form [name=name]").last.fill("crab")
    tab.press_keys("Enter")
    tab.expect("#rows .row:last-child .chip").to_have_text("crab")
    tab.click(".class-form:last-child button")
    tab.expect("#classes-error").to_contain_text("Not saved")

    tab.press_keys("Escape")
    tab.page.fill("#new-class", "snail")
    tab.press_keys("Enter")
    tab.expect("#hint").to_contain_text("adds a new snail")
    assert project.objects[19].label == "crab"


def test_click_proposes_an_object_and_a_rough_box_snaps(open_page, project, ground_truth):
    x, y, w, h = ground_truth[0]
    tab = open_page()
    tab.drag_on_image((x + w / 2, y + h / 2), (x + w / 2, y + h / 2))
    tab.expect("#hint").to_contain_text("Enter accepts this box")
    assert not project.objects
    tab.press_keys("Enter")
    assert compute_iou(project.objects[0].keyframes[0], ground_truth[0]) > 0.6

    rough_box = (x - w / 6, y - h / 6, w * 4 / 3, h * 4 / 3)
    tab.press_keys("r")
    tab.draw_box(rough_box)
    tab.press_keys("g")
    assert compute_iou(project.objects[0].keyframes[0], ground_truth[0]) > compute_iou(rough_box, ground_truth[0]) + 0.1

    image_without_masks = tab.read_viewer()
    tab.press_keys("k")
    wait_until(lambda: tab.read_viewer() != image_without_masks, 30)
