"""The save status, several tabs, imports and exports, in Chromium."""

import pytest

from siamfc.formats.objects import ObjectAnnotation
from tests.helpers.cli import parse_rows

KEYFRAMES = dict.fromkeys(range(30), (50, 50, 60, 40))


@pytest.fixture(autouse=True)
def add_objects(project):
    project.add_objects(
        [
            ObjectAnnotation("Ann", "fish", KEYFRAMES),
            ObjectAnnotation("Bob", "crab", {0: (300, 200, 40, 40)}, ((1, 30),)),
        ]
    )


def test_name_is_saved_as_it_is_typed(open_page, project):
    tab = open_page()
    tab.press_keys("ArrowDown", "F2")
    tab.page.keyboard.type("Nemo")
    tab.page.reload()
    tab.expect("#name").to_have_value("Nemo")
    tab.press_keys("F2")
    tab.page.keyboard.type("Dory")
    tab.wait_until_idle()
    assert project.objects[0].name == "Dory"
    tab.press_keys("Escape")
    assert project.objects[0].name == "Nemo"
    tab.expect("#name").to_have_value("Nemo")


def test_edits_in_two_tabs_are_never_lost_silently(open_page, project):
    first_tab = open_page()
    second_tab = open_page()
    second_tab.press_keys("ArrowDown")
    second_tab.page.mouse.move(*second_tab.to_screen_point(80, 70))
    second_tab.page.mouse.down()
    second_tab.page.mouse.move(*second_tab.to_screen_point(120, 70))
    first_tab.press_keys("ArrowUp", "Shift+Delete")
    second_tab.page.mouse.up()
    second_tab.expect("#error").to_contain_text("changed elsewhere")
    second_tab.expect("#rows .name").to_have_text(["Ann"])
    second_tab.expect("#save-status").to_have_text("Not saved")
    assert project.objects[0].keyframes == KEYFRAMES

    second_tab.press_keys("Control+z")
    second_tab.expect("#notice").to_contain_text("Undone: Delete Bob")
    second_tab.expect("#error").to_be_visible()


def test_export_has_the_chosen_objects_and_frames_and_imports_again(open_page, project, tmp_path):
    tab = open_page()
    tab.press_keys("Control+e")
    tab.page.check("[name=format][value=csv]")
    tab.expect("#export-counts").to_contain_text("31 boxes on 30 frames")
    tab.page.uncheck("#export-objects [value='1']")
    tab.page.fill("[name=last]", "9")
    tab.expect("#export-counts").to_contain_text("10 boxes on 10 frames. By class: fish 10")
    [csv_path] = tab.download_export(tmp_path / "download").rglob("*.csv")
    assert [(row["frame"], row["name"]) for row in parse_rows(csv_path.read_text())] == [(i, "Ann") for i in range(10)]
    tab.click("#export-close")

    tab.click("[data-command=import]")
    new_path = tmp_path / "new.csv"
    for content, mode, expected_report, expected_names in [
        ("frame,x,y,w,h\n0,a,b,c,d\n", "replace", "new.csv", ["Ann", "Bob"]),
        ("frame,x,y,w,h,name\n0,400,20,30,30,Cid\n", "merge", "1 added", ["Ann", "Bob", "Cid"]),
        (csv_path.read_text(), "replace", "1 added", ["Ann"]),
    ]:
        new_path.write_text(content)
        tab.page.set_input_files("[name=file]", new_path)
        tab.page.check(f"[name=mode][value={mode}]")
        tab.page.click("#import-submit")
        tab.expect("#import-report").to_contain_text(expected_report)
        tab.expect("#rows .name").to_have_text(expected_names)


def test_cancelled_export_leaves_no_file(open_page, tmp_path, monkeypatch):

    def wait_for_cancellation(job, completed_count, total_count):
        job.completed_count, job.total_count = 1, 4
        job.cancel_event.wait(30)

    tab = open_page()
    monkeypatch.setattr("siamfc.annotation.web.jobs.Job.set_progress", wait_for_cancellation)
    tab.press_keys("Control+e")
    tab.page.check("[name=format][value=frames]")
    tab.page.click("#export-submit")
    tab.expect("#export-report").to_have_text("Exporting… 25%")
    tab.page.click("#export-cancel")
    tab.expect("#export-report").to_contain_text("Cancelled")
    assert list(tmp_path.glob("*.exports/*")) == []
