import numpy as np
import pytest
from got10k.datasets import OTB

from tests.formats.example import FIRST_TRACK_BOXES, VISIBLE_FRAMES


def test_otb_export_loads_in_the_toolkit(export_example):
    directory = export_example("otb")
    # The toolkit accepts only OTB's own sequence names.
    next(directory.glob("*-0-*")).rename(directory / "Fish")
    frame_paths, boxes = OTB(str(directory), download=False)["Fish"]
    assert len(frame_paths) == 8
    assert not boxes[3:6].any()
    assert boxes[VISIBLE_FRAMES] - (1, 1, 0, 0) == pytest.approx(np.array(list(FIRST_TRACK_BOXES.values())))
