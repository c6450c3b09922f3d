import numpy as np
import pytest

from siamfc import InputError
from siamfc.train.data.layouts import read_tracks
from siamfc.train.tracking.object_pool import ObjectPool
from tests.train import datasets


@pytest.mark.parametrize(
    ("write_dataset", "track_count"),
    [
        (datasets.write_got10k, 1),
        (datasets.write_otb, 1),
        (datasets.write_vid, 1),
        (datasets.write_davis, 1),
        (datasets.write_voc, 2),
        (datasets.write_coco, 2),
        (datasets.write_masks, 2),
    ],
)
def test_read_tracks_returns_the_same_boxes_for_each_layout(tmp_path, write_dataset, track_count):
    dataset = datasets.read_dataset(write_dataset(tmp_path))
    assert len(dataset.tracks) == track_count
    pool = ObjectPool([dataset], cache_bytes=1e6)
    boxes = [
        pool.load_instance(track, index).box for track in dataset.tracks for index in range(len(track.image_paths))
    ]
    assert np.array(boxes) == pytest.approx(np.array(datasets.BOXES))


def test_read_tracks_rejects_an_empty_directory(tmp_path):
    with pytest.raises(InputError, match="no labeled object"):
        read_tracks(tmp_path)


def test_read_tracks_names_the_layout_of_a_damaged_dataset(tmp_path):
    datasets.write_voc(tmp_path)
    (tmp_path / "Annotations/1.xml").write_text("<annotation>")
    with pytest.raises(InputError, match="not a valid voc dataset"):
        read_tracks(tmp_path)
