"""The localizers of `alexnet`: the paper's multi-scale search, and a faster two-stage search."""

from abc import abstractmethod
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box, Point
from siamfc.geometry.crops import Color, extract_crop_batch
from siamfc.inference.engine import Engine
from siamfc.inference.siamfc_graphs import SiamFCGraphs
from siamfc.metrics import sigmoid
from siamfc.models.settings import AlexNetSettings
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.target import Candidate, Origin, SearchRegion, Target

RESPONSE_UPSAMPLING = 16
# The box stays between these multiples of the initial box's size.
MIN_RELATIVE_SIZE = 0.2
MAX_RELATIVE_SIZE = 5.0
# Two crops of this size cost less than three frames of local search.
GLOBAL_SEARCH_SIZE = 335


class ScaleSearchConfig(NamedTuple):
    # The ratio between neighboring scales.
    scale_step: float
    # The factor on the response of every scale but the current one.
    scale_penalty: float
    # The weight of the cosine window.
    window_weight: float
    # The fraction by which the size moves toward the best scale in one frame.
    size_update_rate: float


# The published values, by number of scales.
SIAMFC_HYPERPARAMETERS = {
    3: ScaleSearchConfig(1.0375, 0.9745, 0.176, 0.59),
    5: ScaleSearchConfig(1.0255, 0.962, 0.168, 0.34),
}


class SiamFCTemplate(NamedTuple):
    """Two correlation kernels, each (channels, 6, 6)."""

    initial: np.ndarray
    running: np.ndarray


type SiamFCRegion = SearchRegion[SiamFCTemplate]
# Its features are the 6 by 6 window at its box.
type TwoStageCandidate = Candidate[SiamFCTemplate, np.ndarray]


def build_localizer(
    settings: AlexNetSettings, engine: Engine, scales: int | None
) -> MultiScaleLocalizer | TwoStageLocalizer:
    if scales is None:
        return TwoStageLocalizer(settings, SiamFCGraphs(engine))
    if scales not in SIAMFC_HYPERPARAMETERS:
        raise InputError(f"scales must be 3 or 5, not {scales}.")
    return MultiScaleLocalizer(settings, SiamFCGraphs(engine), scales)


class SiamFCLocalizer[Features](Localizer[SiamFCTemplate, Features]):
    """The steps that both localizers share: embedding, correlation, the cosine window and the scale update."""

    settings: AlexNetSettings

    def __init__(self, settings: AlexNetSettings, graphs: SiamFCGraphs, scale_count: int) -> None:
        super().__init__(settings)
        self._graphs = graphs
        self._config = SIAMFC_HYPERPARAMETERS[scale_count]
        exponents = np.arange(scale_count) - scale_count // 2
        self._scales: list[float] = (self._config.scale_step**exponents).tolist()
        self._scale_penalties = np.where(exponents == 0, 1, self._config.scale_penalty)
        response_size = (settings.search_size - settings.exemplar_size) // settings.stride + 1
        hann = np.hanning(response_size * RESPONSE_UPSAMPLING)
        self._window = (np.outer(hann, hann) / hann.sum() ** 2).astype(np.float32)

    def extract_template(self, frame: np.ndarray, box: Box, padding_color: Color) -> SiamFCTemplate:
        [kernel] = self._embed(frame, box, padding_color, [1], self.settings.exemplar_size)
        return SiamFCTemplate(kernel, kernel)

    def locate(self, frame: np.ndarray, regions: list[SiamFCRegion]) -> list[Candidate[SiamFCTemplate, Features]]:
        return [self._search_region(frame, region) for region in regions]

    @abstractmethod
    def _search_region(self, frame: np.ndarray, region: SiamFCRegion) -> Candidate[SiamFCTemplate, Features]: ...

    def _embed(
        self, frame: np.ndarray, box: Box, padding_color: Color, scales: list[float], crop_size: int
    ) -> np.ndarray:
        """Return the features of one crop around `box` for each of `scales`."""
        crop_scale = self.compute_crop_scale(box)
        crops = [
            extract_crop_batch(frame, box.center, scale * crop_scale, crop_size, padding_color) for scale in scales
        ]
        return self._graphs.embed(np.concatenate(crops))

    def _correlate(self, template: SiamFCTemplate, features: np.ndarray) -> np.ndarray:
        kernel = template.initial + (template.running - template.initial) * self.settings.running_template_weight
        return self._graphs.correlate(kernel, features)

    def _upsample(self, response: np.ndarray) -> np.ndarray:
        return cv2.resize(response, self._window.shape, interpolation=cv2.INTER_CUBIC)

    def _select_scale(self, peak_responses: np.ndarray) -> int:
        return int((peak_responses * self._scale_penalties).argmax())

    def _find_peak(self, upsampled_response: np.ndarray, box: Box, scale: float) -> Point:
        """Return the position in the frame of the response's maximum, under the cosine window."""
        window_weight = self._config.window_weight
        shifted = upsampled_response - upsampled_response.min()
        blended = shifted * ((1 - window_weight) / (shifted.sum() + 1e-16)) + self._window * window_weight
        row, column = divmod(int(blended.argmax()), len(blended))
        map_center = (len(blended) - 1) / 2
        pixels_per_cell = scale * self.compute_crop_scale(box) * self.settings.stride / RESPONSE_UPSAMPLING
        x, y = box.center
        return x + (column - map_center) * pixels_per_cell, y + (row - map_center) * pixels_per_cell

    def _resize_box(self, region: SiamFCRegion, center: Point, scale: float) -> Box:
        """Return a box at `center` with the initial aspect ratio, and with its size moved toward `scale`."""
        initial_box = region.target.initial_box
        relative_size = region.box.w / initial_box.w * (1 + self._config.size_update_rate * (scale - 1))
        relative_size = min(max(relative_size, MIN_RELATIVE_SIZE), MAX_RELATIVE_SIZE)
        return Box.from_center(center, initial_box.w * relative_size, initial_box.h * relative_size)


class MultiScaleLocalizer(SiamFCLocalizer[None]):
    """The published procedure: a full search crop at each scale, a fixed template, and no re-detection."""

    def __init__(self, settings: AlexNetSettings, graphs: SiamFCGraphs, scale_count: int) -> None:
        super().__init__(settings, graphs, scale_count)
        self.supports_redetection = False

    def compute_updated_template(self, candidate: Candidate[SiamFCTemplate, None]) -> SiamFCTemplate:
        return candidate.region.target.template

    def _search_region(self, frame: np.ndarray, region: SiamFCRegion) -> Candidate[SiamFCTemplate, None]:
        target = region.target
        features = self._embed(frame, region.box, target.padding_color, self._scales, self.settings.search_size)
        responses = self._correlate(target.template, features)
        upsampled_responses = np.stack([self._upsample(response) for response in responses])
        peak_responses = upsampled_responses.max((1, 2))
        scale_index = self._select_scale(peak_responses)
        scale = self._scales[scale_index]
        center = self._find_peak(upsampled_responses[scale_index], region.box, scale)
        box = self._resize_box(region, center, scale)
        return Candidate(region, box, sigmoid(peak_responses[scale_index]), responses[scale_index], None)


class TwoStageLocalizer(SiamFCLocalizer[np.ndarray]):
    """Finds the position at one scale, then the scale from exemplar-sized crops there, at half the paper's cost."""

    def __init__(self, settings: AlexNetSettings, graphs: SiamFCGraphs) -> None:
        super().__init__(settings, graphs, scale_count=3)
        self.tile_size = (GLOBAL_SEARCH_SIZE + settings.stride) / settings.exemplar_size - 1

    def verify_candidate(self, candidate: TwoStageCandidate) -> float:
        initial_kernel = candidate.region.target.template.initial
        return sigmoid(self._graphs.compute_verification_logit(initial_kernel, candidate.features))

    def compute_updated_template(self, candidate: TwoStageCandidate) -> SiamFCTemplate:
        initial, running = candidate.region.target.template
        return SiamFCTemplate(initial, running + (candidate.features - running) * self.settings.template_update_rate)

    def _search_region(self, frame: np.ndarray, region: SiamFCRegion) -> TwoStageCandidate:
        if region.origin is Origin.GLOBAL_SEARCH:
            return self._search_tile(frame, region)
        target = region.target
        search_features = self._embed(frame, region.box, target.padding_color, [1], self.settings.search_size)
        response = self._compute_response(region, search_features)
        center = self._find_peak(self._upsample(response), region.box, 1)
        moved_box = Box.from_center(center, region.box.w, region.box.h)

        kernels = self._embed(frame, moved_box, target.padding_color, self._scales, self.settings.exemplar_size)
        scale_index = self._select_scale(self._correlate(target.template, kernels).ravel())
        box = self._resize_box(region, moved_box.center, self._scales[scale_index])
        kernel = kernels[scale_index]
        return Candidate(region, box, self._compute_cosine_score(target, kernel), response, kernel)

    def _search_tile(self, frame: np.ndarray, region: SiamFCRegion) -> TwoStageCandidate:
        target = region.target
        features = self._embed(frame, region.box, target.padding_color, [1], GLOBAL_SEARCH_SIZE)
        response = self._compute_response(region, features)
        row, column = divmod(int(response.argmax()), len(response))
        map_center = (len(response) - 1) / 2
        crop_scale = self.compute_crop_scale(region.box)
        x = region.box.center[0] + (column - map_center) * self.settings.stride * crop_scale
        y = region.box.center[1] + (row - map_center) * self.settings.stride * crop_scale
        kernel_size = target.template.initial.shape[-1]
        kernel = features[0, :, row : row + kernel_size, column : column + kernel_size]
        box = Box.from_center((x, y), region.box.w, region.box.h)
        return Candidate(region, box, self._compute_cosine_score(target, kernel), response, kernel)

    def _compute_response(self, region: SiamFCRegion, features: np.ndarray) -> np.ndarray:
        """Return the response map, at its minimum wherever the box would be on an excluded object."""
        [response] = self._correlate(region.target.template, features)
        if not region.excluded_boxes:
            return response
        cell_size = self.settings.stride * self.compute_crop_scale(region.box)
        offsets = (np.arange(len(response)) - (len(response) - 1) / 2) * cell_size
        centers = np.stack(np.meshgrid(offsets, offsets), -1).reshape(-1, 2) + region.box.center
        is_excluded = region.find_excluded_boxes(centers, np.full_like(centers, region.box[2:]))
        return np.where(is_excluded.reshape(response.shape), response.min(), response)

    def _compute_cosine_score(self, target: Target[SiamFCTemplate], kernel: np.ndarray) -> float:
        """Score by cosine with the running template, because the raw correlation is high for any high contrast."""
        running = target.template.running
        norm_product = np.sqrt(np.square(running).sum() * np.square(kernel).sum())
        cosine = float((running * kernel).sum() / (norm_product + 1e-9))
        return self.compute_score(target, (cosine - self.settings.cosine_threshold) * self.settings.cosine_scale)
