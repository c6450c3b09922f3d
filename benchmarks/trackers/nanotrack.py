"""NanoTrack v3 as a baseline: its published graphs and decoding, on ONNX Runtime and with siamfc's crop."""

import math
from functools import cache
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import compute_mean_color, extract_crop_batch
from siamfc.inference.onnx_engine import OnnxEngine
from siamfc.results import Result

# The published configuration. Sizes are in crop pixels, except the minimum, which is in frame pixels.
EXEMPLAR_SIZE = 127
SEARCH_SIZE = 255
SCORE_MAP_SIZE = 15
STRIDE = 16
PENALTY_K = 0.138
WINDOW_INFLUENCE = 0.455
SIZE_UPDATE_RATE = 0.348
MIN_BOX_SIZE = 10
# The head's input for the search features. Its other input takes the template.
HEAD_SEARCH_INPUT = "input2"


@cache
def load_nanotrack_engine(backbone_path: Path, head_path: Path, thread_count: int) -> OnnxEngine:
    """Return an engine with the graphs "template" (the backbone) and "search" (the backbone and the head).

    In one graph the backbone and the head share a thread pool, which is the fastest way to run them.
    """
    # Imported here, so that it does not add to the other baselines' start-up time.
    import onnx

    try:
        backbone = onnx.load(backbone_path, load_external_data=False)
        head = onnx.load(head_path, load_external_data=False)
        connections = [(backbone.graph.output[0].name, HEAD_SEARCH_INPUT)]
        search = onnx.compose.merge_models(backbone, head, connections, prefix1="b_", prefix2="h_")
        # The published backbone declares only the search crop's size.
        del backbone.graph.value_info[:]
        for value in (backbone.graph.input[0], backbone.graph.output[0]):
            for dimension in value.type.tensor_type.shape.dim[2:]:
                dimension.dim_param = value.name
        graphs = {"template": backbone.SerializeToString(), "search": search.SerializeToString()}
        return OnnxEngine(graphs, thread_count)
    except Exception:  # The exception types of protobuf, onnx and ONNX Runtime have no narrower common base class.
        raise InputError(f"{backbone_path} and {head_path} are not NanoTrack v3's backbone and head.") from None


class NanoTrackV3:
    """Tracks one object, and never reports it as lost."""

    def __init__(self, engine: OnnxEngine, frame: np.ndarray, box: Box) -> None:
        self._engine = engine
        self._box = box
        self._padding_color = compute_mean_color(frame)
        # The x and y of each score-map cell, in crop pixels from the crop's center.
        coordinates = (np.arange(SCORE_MAP_SIZE) - SCORE_MAP_SIZE // 2) * STRIDE
        self._grid_points = np.stack(np.meshgrid(coordinates, coordinates)).reshape(2, -1)
        hann_window = np.hanning(SCORE_MAP_SIZE)
        self._window = np.outer(hann_window, hann_window).ravel()
        self._template = engine.run("template", self._extract_input(frame, EXEMPLAR_SIZE))

    @property
    def _crop_scale(self) -> float:
        """Frame pixels per crop pixel."""
        return self._box.context_size / EXEMPLAR_SIZE

    def update(self, frame: np.ndarray) -> Result:
        search_crop = self._extract_input(frame, SEARCH_SIZE)
        class_logits, edge_maps = self._engine.compute_outputs("search", search_crop, self._template)
        background_logits, target_logits = class_logits.reshape(2, -1)
        scores = 1 / (1 + np.exp(background_logits - target_logits))
        # The distances from each cell to the left, top, right and bottom of its box.
        edge_distances = edge_maps.reshape(4, -1)

        penalties = self._compute_penalties(edge_distances)
        penalized_scores = penalties * scores * (1 - WINDOW_INFLUENCE) + self._window * WINDOW_INFLUENCE
        cell_index = int(penalized_scores.argmax())
        size_rate = SIZE_UPDATE_RATE * penalties[cell_index] * scores[cell_index]
        self._update_box(self._grid_points[:, cell_index], edge_distances[:, cell_index], size_rate, frame.shape)
        return Result(self._box, float(scores[cell_index]), lost=False)

    def _compute_penalties(self, edge_distances: np.ndarray) -> np.ndarray:
        """Return a factor for each cell that decreases from 1 with its box's change in scale and aspect ratio."""
        left, top, right, bottom = edge_distances
        widths = left + right
        heights = top + bottom
        margins = (widths + heights) / 2
        context_sizes = np.sqrt((widths + margins) * (heights + margins))
        scale_changes = _compute_change(context_sizes / EXEMPLAR_SIZE)
        aspect_changes = _compute_change(widths / heights / (self._box.w / self._box.h))
        return np.exp(-PENALTY_K * (scale_changes * aspect_changes - 1))

    def _update_box(
        self, grid_point: np.ndarray, edge_distances: np.ndarray, size_rate: float, frame_shape: tuple[int, ...]
    ) -> None:
        """Move the box to one cell's prediction, and blend the sizes. A non-finite prediction is ignored."""
        left, top, right, bottom = edge_distances
        scale = self._crop_scale
        frame_size = frame_shape[1::-1]
        displacement = grid_point + np.array([right - left, bottom - top]) / 2
        center = self._box.center + displacement * scale
        center_x, center_y = center.clip(0, frame_size).tolist()
        previous_size = np.array([self._box.w, self._box.h])
        predicted_size = np.array([left + right, top + bottom]) * scale
        size = previous_size * (1 - size_rate) + predicted_size * size_rate
        if math.isfinite(center_x + center_y + size.sum()):
            width, height = size.clip(MIN_BOX_SIZE, frame_size).tolist()
            self._box = Box.from_center((center_x, center_y), width, height)

    def _extract_input(self, frame: np.ndarray, crop_size: int) -> np.ndarray:
        """Return a float32 crop around the current box, with shape (1, 3, `crop_size`, `crop_size`)."""
        batch = extract_crop_batch(frame, self._box.center, self._crop_scale, crop_size, self._padding_color)
        return batch.transpose(0, 3, 1, 2).astype(np.float32, order="C")


def _compute_change(ratios: np.ndarray) -> np.ndarray:
    return np.maximum(ratios, 1 / ratios)
