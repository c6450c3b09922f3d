from dataclasses import replace

import numpy as np
import pytest
from got10k.datasets import GOT10k

from siamfc import InputError
from siamfc.formats.export import export
from siamfc.train.data.layouts import read_tracks
from tests.formats.example import FIRST_TRACK_BOXES, assert_boxes_equal


def test_got10k_export_loads_in_the_toolkit(export_example):
    dataset = GOT10k(str(export_example("got10k")), "train", return_meta=True)
    boxes = {}
    for sequence_index, (track_id, frame_count) in enumerate([(0, 8), (4, 10)]):
        frame_paths, sequence_boxes, metadata = dataset[sequence_index]
        assert len(frame_paths) == frame_count
        assert np.array_equal(metadata["absence"] == 1, metadata["cover"] == 0)
        for frame_index in np.flatnonzero(metadata["cover"]):
            boxes[frame_index, track_id] = sequence_boxes[frame_index] - (1, 1, 0, 0)
    assert_boxes_equal(boxes)


def test_got10k_export_loads_as_training_data(export_example):
    first_track, _ = read_tracks(export_example("got10k"))
    assert first_track.boxes == pytest.approx(np.array(list(FIRST_TRACK_BOXES.values())))


def test_got10k_ground_truth_file_repeats_the_last_visible_box(annotations, tmp_path):
    export(replace(annotations, tracks=annotations.tracks[:1]), "got10k", tmp_path / "boxes.txt")
    lines = (tmp_path / "boxes.txt").read_text().splitlines()
    assert lines[2:7] == ["13.50,21.25,30.00,40.00"] * 4 + ["17.50,21.25,30.00,40.00"]


def test_got10k_ground_truth_file_rejects_several_objects(export_example):
    with pytest.raises(InputError, match="exactly one object"):
        export_example("got10k", "boxes.txt")
