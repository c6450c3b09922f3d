import numpy as np
import pytest

from siamfc import Box
from siamfc.inference.search_output import SearchOutput
from siamfc.models.settings import MobileSettings
from siamfc.tracking.localizers.box_decoding import decode_search_output
from siamfc.tracking.target import Origin, SearchRegion

SEARCH_BOX = Box.from_center((300, 200), 80, 80)
CROP_SCALE = 2


def decode_cells(cells, use_motion_prior=True, elapsed_frame_count=1):
    """`cells` maps (row, column) of a 13 by 13 map to quality, x and y offset, width, height and logit."""
    predictions = np.zeros((6, 13, 13), np.float32)
    for (row, column), prediction in cells.items():
        predictions[:, row, column] = prediction
    output = SearchOutput(predictions[0], predictions.reshape(6, -1), np.zeros(0))
    origin = Origin.LOCAL_SEARCH if use_motion_prior else Origin.GLOBAL_SEARCH
    region = SearchRegion(None, SEARCH_BOX, origin, elapsed_frame_count=elapsed_frame_count)
    return decode_search_output(output, region, CROP_SCALE, MobileSettings())


def test_cell_offset_maps_to_frame_pixels():
    # Cell 6 is centered on pixel 96, which is 7.5 pixels before the center of a 208-pixel crop.
    decoded = decode_cells({(6, 6): (0.9, 10.5, 6.5, 40, 40, 2)})
    assert decoded.box == pytest.approx(Box.from_center((306, 198), 80, 80))
    assert decoded.logit == 2


@pytest.mark.parametrize("use_motion_prior, expected_logit", [(True, 1), (False, 2)])
def test_cosine_window_favors_the_center(use_motion_prior, expected_logit):
    cells = {(6, 6): (0.7, 0, 0, 40, 40, 1), (1, 1): (0.9, 0, 0, 40, 40, 2)}
    assert decode_cells(cells, use_motion_prior).logit == expected_logit


def test_size_penalty_favors_the_current_size():
    cells = {(6, 4): (0.8, 0, 0, 40, 40, 1), (4, 6): (0.85, 0, 0, 80, 20, 2)}
    assert decode_cells(cells).logit == 1


def test_neighbors_vote_by_squared_quality():
    # The two cells predict centers 0 and 5 pixels from the crop's, with weights of 4 to 1.
    decoded = decode_cells({(6, 6): (0.8, 7.5, 7.5, 40, 40, 1), (6, 7): (0.4, -3.5, 7.5, 40, 40, 3)})
    assert decoded.box.center == pytest.approx((300 + 1 * CROP_SCALE, 200))
    assert decoded.logit == 3


def test_size_is_smoothed_only_with_the_motion_prior():
    cells = {(6, 6): (1, 0, 0, 80, 80, 1)}
    size_rate = 0.5 * 2**-0.1
    assert decode_cells(cells).box.w == pytest.approx(80 * 2**size_rate)
    assert decode_cells(cells).output_box.w == pytest.approx(80 * 2 ** (size_rate + 0.3 * (1 - size_rate)))
    assert decode_cells(cells, use_motion_prior=False).box.w == pytest.approx(160)


def test_size_catches_up_after_motion_steps():
    cells = {(6, 6): (0.9, 0, 0, SEARCH_BOX.w, SEARCH_BOX.h, 1)}
    widths = [decode_cells(cells, elapsed_frame_count=count).box.w for count in (1, 8)]
    assert SEARCH_BOX.w < widths[0] < widths[1] < SEARCH_BOX.w * CROP_SCALE
