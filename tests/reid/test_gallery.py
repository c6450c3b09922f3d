import copy
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from siamfc import InputError
from siamfc.inference.loader import load_weights
from siamfc.models.weights_file import write_weights_file
from siamfc.reid import Gallery, find_photos
from siamfc.reid.calibration import DEFAULT_CALIBRATION
from siamfc.reid.store import GalleryStore
from tests.helpers.media import render_identity_image
from tests.regression.record import extract_format1_files
from tests.reid.identities import IDENTITIES, QUERY_VIEW_INDEX

ADA_QUERY = render_identity_image(0, QUERY_VIEW_INDEX)


def test_identify_returns_sorted_posterior_over_all_identities(shared_gallery):
    scores = [match.score for match in shared_gallery.identify(image=ADA_QUERY, top=99)]
    assert len(scores) == len(IDENTITIES) + 1
    assert sum(scores) == pytest.approx(1)
    assert scores == sorted(scores, reverse=True)


def test_identify_omits_unknown_for_zero_prior(shared_gallery):
    matches = shared_gallery.identify(ADA_QUERY, top=99, unknown_share=0)
    assert {match.identity for match in matches} == set(IDENTITIES)


@pytest.mark.parametrize("name, value", [("top", 0), ("unknown_share", 1), ("unknown_share", -0.1)])
def test_identify_rejects_invalid_option(shared_gallery, name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        shared_gallery.identify(ADA_QUERY, **{name: value})


def test_identify_rejects_empty_gallery(tmp_path):
    with Gallery(tmp_path / "empty.gallery") as gallery, pytest.raises(InputError, match="is empty"):
        gallery.identify(ADA_QUERY)


def test_identify_sees_changes_from_both_connections(gallery_path):
    with Gallery(gallery_path) as gallery, Gallery(gallery_path) as other_connection:
        assert gallery.identify(ADA_QUERY)[0].identity == "Ada"
        other_connection.remove("Ada")
        assert gallery.identify(ADA_QUERY)[0].identity is None
        gallery.add(render_identity_image(0, 0), "Ada")
        assert gallery.identify(ADA_QUERY)[0].identity == "Ada"


def test_add_returns_false_for_duplicate(gallery_path):
    with Gallery(gallery_path) as gallery:
        assert gallery.add(image=ADA_QUERY, identity="Ada") is True
        assert gallery.add(image=ADA_QUERY, identity="Ada") is False


@pytest.mark.parametrize("identity, expected_text", [("f", "already enrolled as Ada"), (" Unknown", "is reserved")])
def test_add_rejects_conflicting_or_reserved_identity(shared_gallery, identity, expected_text):
    with pytest.raises(InputError, match=expected_text):
        shared_gallery.add(render_identity_image(0, 0), identity)


def test_gallery_keeps_weights_after_their_file_is_deleted(photos_directory, tmp_path):
    weights = load_weights("general")
    weights_path = tmp_path / "custom.safetensors"
    write_weights_file(weights_path, replace(weights, settings=copy.replace(weights.settings, offset=1.0)))
    with Gallery(tmp_path / "custom.gallery", weights_path) as gallery:
        gallery.enroll(find_photos(photos_directory))
    weights_path.unlink()

    with pytest.raises(InputError, match="other weights"):
        Gallery(tmp_path / "custom.gallery", "general")
    with Gallery(tmp_path / "custom.gallery") as gallery:
        assert gallery.matcher.settings.offset == 1
        assert gallery.identify(render_identity_image(5, QUERY_VIEW_INDEX))[0].identity == "f"


def test_gallery_is_calibrated_again_after_a_third_has_changed(gallery_path):
    with Gallery(gallery_path) as gallery, closing(GalleryStore(gallery_path)) as store:
        initial_calibration = store.get_calibration()
        assert initial_calibration != DEFAULT_CALIBRATION
        gallery.remove("f")
        assert store.get_calibration() == initial_calibration
        gallery.remove("g")
        assert store.get_calibration() != initial_calibration


def test_remove_deletes_local_features(gallery_path):
    with Gallery(gallery_path) as gallery, closing(GalleryStore(gallery_path)) as store:
        photo_id = gallery.identify(ADA_QUERY)[0].photo_id
        gallery.remove("Ada")
        assert store.read_local_features(photo_id) is None
        assert store.read_postings([photo_id], 100)[0].size == 0


def test_version_1_gallery_enrolls_and_removes_without_local_features(tmp_path):
    image = render_identity_image(50, 0)
    with Gallery(extract_format1_files(tmp_path) / "photos.gallery", create=False) as gallery:
        assert gallery.add(image, "new")
        best_match = gallery.identify(image)[0]
        assert (best_match.identity, best_match.correspondences) == ("new", ())
        assert gallery.remove("new") == 1


def test_gallery_rejects_truncated_file(gallery_path):
    gallery_path.write_bytes(gallery_path.read_bytes()[:-20_000])
    with pytest.raises(InputError, match="damaged"):
        Gallery(gallery_path)


def test_gallery_rejects_newer_version(gallery_path):
    with closing(sqlite3.connect(gallery_path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer siamfc"):
        Gallery(gallery_path)
