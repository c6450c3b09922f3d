import signal
import subprocess
import sys

import pytest

from siamfc.reid import EnrollmentResult, Gallery, Photo, find_photos
from siamfc.reid.enrollment import ENROLLMENT_BATCH_SIZE
from tests.helpers.media import write_identities

# Runs the command line, and kills the process inside the transaction of the second batch.
KILL_DURING_SECOND_BATCH = """
import os, signal
from siamfc.cli import main
from siamfc.reid.store import GalleryStore

add_photos = GalleryStore.add_photos

def add_photos_or_kill(store, records):
    is_second_batch = bool(store.read_photo_names())
    with store.transaction():
        added_count = add_photos(store, records)
        if is_second_batch:
            os.kill(os.getpid(), signal.SIGKILL)
    return added_count

GalleryStore.add_photos = add_photos_or_kill
main()
"""


@pytest.mark.parametrize("model, last_label", [("general", "new_whale"), ("whale", "unknown")])
def test_enroll_uses_kaggle_unknown_label_for_whales(queries_directory, tmp_path, model, last_label):
    labels = {"0.png": "a", "1.png": "b", "2.png": last_label}
    photos = [Photo(queries_directory / name, name, identity) for name, identity in labels.items()]
    with Gallery(tmp_path / "whales.gallery", model) as gallery:
        assert gallery.enroll(photos) == EnrollmentResult(added=2, unlabelled=1)
        assert gallery.identities() == {"a": ["0.png"], "b": ["1.png"]}
        assert gallery.unknown_label == "new_whale"


@pytest.mark.slow
def test_enroll_resumes_after_kill(tmp_path):
    photos_directory = write_identities(tmp_path / "photos", map(str, range(10)), range(14), size=32)
    gallery_path = tmp_path / "killed.gallery"
    command = [sys.executable, "-c", KILL_DURING_SECOND_BATCH, "reid", "enroll", gallery_path, photos_directory]
    assert subprocess.run(command, timeout=300).returncode == -signal.SIGKILL

    with Gallery(gallery_path, create=False) as gallery:
        result = gallery.enroll(find_photos(photos_directory))
        assert result == EnrollmentResult(added=140 - ENROLLMENT_BATCH_SIZE, repeated=ENROLLMENT_BATCH_SIZE)
        assert [len(names) for names in gallery.identities().values()] == [14] * 10
