"""The output of the search graph of a network that predicts a box for each cell."""

from typing import NamedTuple

import numpy as np

# The search graph returns one array. Its first rows are a cell's predictions, and the rest are the features.
PREDICTION_ROW_COUNT = 6


class SearchOutput(NamedTuple):
    # (rows, columns): the estimated quality of each cell's box, from 0 to 1.
    quality_map: np.ndarray
    # (6, cells): the quality; the box's x and y offset from its cell, width and height; and the calibrated logit.
    predictions: np.ndarray
    # (1, channels, rows, columns): the input of the network's other graphs.
    features: np.ndarray


def split_search_outputs(outputs: np.ndarray, crops: np.ndarray, stride: int) -> list[SearchOutput]:
    """Return views of the search graph's result for each of `crops`."""
    map_shape = (crops.shape[1] // stride, crops.shape[2] // stride)
    return [
        SearchOutput(
            output[0].reshape(map_shape),
            output[:PREDICTION_ROW_COUNT],
            output[PREDICTION_ROW_COUNT:].reshape(1, -1, *map_shape),
        )
        for output in outputs
    ]
