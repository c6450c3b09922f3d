import shutil

import cv2
import pytest

from siamfc.reid import Gallery, Matcher, find_photos
from tests.helpers.media import render_identity_image, write_identities
from tests.reid.identities import IDENTITIES, PHOTOS_PER_IDENTITY, QUERY_VIEW_INDEX, UNKNOWN_IDENTITY_INDEX


@pytest.fixture(scope="session")
def matcher():
    return Matcher()


@pytest.fixture(scope="session")
def photos_directory(tmp_path_factory):
    return write_identities(tmp_path_factory.mktemp("photos"), IDENTITIES, range(PHOTOS_PER_IDENTITY))


@pytest.fixture(scope="session")
def queries_directory(tmp_path_factory):
    """INDEX.png for each enrolled identity, and for one unknown identity."""
    directory = tmp_path_factory.mktemp("queries")
    for index in (*range(len(IDENTITIES)), UNKNOWN_IDENTITY_INDEX):
        cv2.imwrite(str(directory / f"{index}.png"), render_identity_image(index, QUERY_VIEW_INDEX))
    return directory


@pytest.fixture(scope="session")
def shared_gallery(photos_directory, tmp_path_factory):
    """An open gallery of `photos_directory`, which tests must not change."""
    with Gallery(tmp_path_factory.mktemp("gallery") / "known.gallery") as gallery:
        gallery.enroll(find_photos(photos_directory))
        yield gallery


@pytest.fixture
def gallery_path(shared_gallery, tmp_path):
    """A copy of `shared_gallery`'s file."""
    return shutil.copy(shared_gallery.path, tmp_path / "known.gallery")
