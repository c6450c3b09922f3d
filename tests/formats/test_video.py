from dataclasses import replace

import cv2
import pytest

from siamfc import InputError
from siamfc.formats.annotations import TrackAnnotation
from siamfc.formats.export import BlurOptions, export
from tests.formats.example import FRAME_COUNT


def test_blurred_export_changes_only_the_objects(export_example, images):
    _, blurred_image = cv2.VideoCapture(str(export_example("blurred"))).read()
    difference = cv2.absdiff(blurred_image, images[0]).mean(2)
    assert difference[90:120, 305:345].mean() > 15
    assert difference[200:].mean() < 5


def test_blurred_export_rejects_a_project_without_objects(annotations, tmp_path):
    with pytest.raises(InputError, match="no objects"):
        export(replace(annotations, tracks=[]), "blurred", tmp_path / "blurred.mp4")
    assert not list(tmp_path.iterdir())


def test_outlined_export_rejects_blur_options(annotations, tmp_path):
    with pytest.raises(InputError, match="only to the format blurred"):
        export(annotations, "video", tmp_path / "out.mp4", blur=BlurOptions())


def test_blurred_export_rejects_untracked_frames(annotations, tmp_path):
    untracked = replace(annotations, tracks=[TrackAnnotation.create_empty(0, "a", "b", FRAME_COUNT)])
    with pytest.raises(InputError, match="not tracked"):
        export(untracked, "blurred", tmp_path / "blurred.mp4")
