import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from siamfc import InputError, Tracker
from siamfc.reid import Matcher
from tests.helpers.media import render_identity_image
from tests.reid.spotted import render_spotted_animal

IMAGE = render_identity_image(0, 0)
POSITIVE = render_identity_image(0, 1)
NEGATIVE = render_identity_image(1, 1)
EXIF_ROTATE_CLOCKWISE = 6


@pytest.fixture(scope="module", params=["general", "whale"])
def bundled_matcher(request):
    return Matcher(request.param)


def test_compare_scores_positive_above_negative(bundled_matcher):
    assert bundled_matcher.compare(IMAGE, POSITIVE) > bundled_matcher.compare(IMAGE, NEGATIVE)


def test_compare_is_confident_only_for_same_pattern(matcher):
    image = render_spotted_animal(0, 0)
    assert matcher.compare(image, render_spotted_animal(0, 1)) > 0.9
    assert matcher.compare(image, render_spotted_animal(1, 0)) < 0.8


def test_compare_is_symmetric(bundled_matcher):
    assert bundled_matcher.compare(IMAGE, NEGATIVE) == pytest.approx(bundled_matcher.compare(NEGATIVE, IMAGE), abs=1e-5)


def test_preprocess_image_normalizes_orientation_depth_and_channels(bundled_matcher, tmp_path):
    rotated = Image.fromarray(np.rot90(IMAGE[..., ::-1]))
    exif = rotated.getexif()
    exif[ExifTags.Base.Orientation] = EXIF_ROTATE_CLOCKWISE
    rotated.save(tmp_path / "rotated.png", exif=exif)
    cv2.imwrite(str(tmp_path / "16-bit.png"), IMAGE.astype(np.uint16) * 257)

    expected = bundled_matcher.preprocess_image(IMAGE)
    for variant in (tmp_path / "rotated.png", tmp_path / "16-bit.png", cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA)):
        assert np.array_equal(bundled_matcher.preprocess_image(variant), expected)


def test_tracker_rejects_matcher_weights():
    with pytest.raises(InputError, match="cannot track"):
        Tracker("whale")
