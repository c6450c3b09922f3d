"""The annotation page in Chromium, against `siamfc annotate`."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import supervision

from siamfc.annotation import Project
from siamfc.geometry.boxes import compute_iou
from tests.helpers.cli import start_cli
from tests.helpers.media import write_repeated_frames, write_video


@contextmanager
def start_server(*arguments):
    """Yield the process and the page's URL. The process is killed at the end, so it cannot save anything on exit."""
    with start_cli("annotate", *arguments) as process:
        try:
            url = process.stdout.readline().strip()
            assert urlsplit(url).hostname == "127.0.0.1"
            yield process, url
        finally:
            process.kill()


def add_class(tab, name):
    tab.page.fill("#new-class", name)
    tab.press_keys("Enter")


def load_yolo_split(directory, split):
    paths = [directory / "images" / split, directory / "labels" / split, directory / "data.yaml"]
    return supervision.DetectionDataset.from_yolo(*map(str, paths))


def test_page_annotates_a_directory_from_first_box_to_training_set(open_tab, tmp_path, images, clip):
    directory = tmp_path / "videos"
    directory.mkdir()
    for name in ("a", "b"):
        write_video(directory / f"{name}.mp4", images[:12])
    with start_server(directory) as (_, url):
        tab = open_tab(url)
        add_class(tab, "crab")
        add_class(tab, "fish")
        tab.seek_frame(5)
        tab.draw_box(clip.get_ground_truth(5))
        tab.wait_until_tracked()
        tab.press_keys("PageDown")
        tab.expect("#title").to_have_text("b.mp4")
        tab.expect("#rows .row").to_have_count(0)
        tab.draw_box(clip.get_ground_truth(0))
        tab.press_keys("1")
        tab.expect("#rows .chip").to_have_text(["crab"])
        tab.expect("#videos-status").to_have_text("2 of 2 done")
        tab.click(".video:first-child")
        tab.expect("#rows .chip").to_have_text(["fish"])
        tab.expect_frame(5)
        tab.press_keys("Control+e")
        [data_path] = tab.download_export(tmp_path / "download").rglob("data.yaml")

    class_ids = {}
    for split in ("train", "val"):
        dataset = load_yolo_split(data_path.parent, split)
        assert dataset.classes == ["crab", "fish"]
        detections = supervision.Detections.merge([dataset.annotations[path] for path in sorted(dataset.image_paths)])
        boxes = np.hstack([detections.xyxy[:, :2], detections.xyxy[:, 2:] - detections.xyxy[:, :2]])
        assert compute_iou(boxes, [clip.get_ground_truth(index) for index in range(12)]).mean() > 0.7
        [class_ids[split]] = set(detections.class_id.tolist())
    assert sorted(class_ids.values()) == [0, 1]


def test_page_stops_tracking_and_saves_edits_after_a_restart(open_tab, tmp_path, images, clip):
    directory = write_repeated_frames(tmp_path / "long", images[0], 20_000)
    sources = [write_video(tmp_path / "a.mp4", images[:2]), directory]
    with start_server(*sources) as (process, url):
        tab = open_tab(url.replace("#", "?video=1#"))
        tab.draw_box(clip.get_ground_truth(0))
        tab.click("#tracking-toggle")
        tab.expect("#tracking-text").to_have_text("Tracking stopped")
        completed_count = tab.page.get_attribute("#tracking-bar", "value")
        tab.click("#tracking-toggle")
        tab.expect("#tracking-bar").not_to_have_attribute("value", completed_count)
        process.terminate()
        assert process.wait(30) == 0
        assert "Traceback" not in process.stderr.read()

    tab.page.fill("#name", "Nemo")
    tab.expect("#save-status").to_have_text("Not saved")
    tab.expect("#connection-error").to_contain_text("--port")
    with start_server(*sources, "--port", urlsplit(url).port) as (_, new_url):
        tab.page.once("dialog", lambda dialog: dialog.accept())
        tab.page.goto(new_url, wait_until="commit")
        tab.expect("#title").to_have_text("long")
        tab.expect("#save-status").to_have_text("Saved")
        tab.expect("#connection-error").to_be_hidden()
    with Project(f"{directory}.siamfc") as project:
        assert project.objects[0].name == "Nemo"
