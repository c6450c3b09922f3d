"""The localizer of `large`: one search crop yields a box and a presence logit for each token, and on request a mask."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import Color, compute_mean_color, extract_crop_batch, paste_mask
from siamfc.inference.engine import Engine
from siamfc.inference.large_graphs import LargeGraphs
from siamfc.inference.search_output import SearchOutput
from siamfc.metrics import sigmoid
from siamfc.models.settings import LargeSettings
from siamfc.tracking.localizers.box_decoding import decode_search_output, suppress_excluded_cells
from siamfc.tracking.localizers.box_head import BoxHeadLocalizer, concatenate_batches, reject_scales
from siamfc.tracking.target import Candidate, Origin, SearchRegion, Target

# A mask is cut to the box scaled by this factor. The mask head sees the whole crop, and can also mark a distractor.
MASK_BOX_SCALE = 1.3


class LargeTemplate(NamedTuple):
    # The array that `LargeGraphs` calls `templates`.
    keys_values: np.ndarray
    # The search crop around the initial box, from which the first frame's mask is computed.
    initial_crop: np.ndarray


class LargeFeatures(NamedTuple):
    crop: np.ndarray
    mask_features: np.ndarray
    presence_logit: float


type LargeRegion = SearchRegion[LargeTemplate]
type LargeCandidate = Candidate[LargeTemplate, LargeFeatures]


def build_localizer(settings: LargeSettings, engine: Engine, scales: int | None) -> LargeLocalizer:
    reject_scales(settings, scales)
    return LargeLocalizer(settings, LargeGraphs(engine))


class LargeLocalizer(BoxHeadLocalizer[LargeTemplate, LargeFeatures]):
    settings: LargeSettings
    supports_masks = True

    def __init__(self, settings: LargeSettings, graphs: LargeGraphs) -> None:
        super().__init__(settings)
        self._graphs = graphs

    def extract_template(self, frame: np.ndarray, box: Box, padding_color: Color) -> LargeTemplate:
        scale = self.compute_crop_scale(box)
        exemplar = extract_crop_batch(frame, box.center, scale, self.settings.exemplar_size, padding_color)
        return LargeTemplate(
            self._graphs.extract_templates(exemplar, box.w / scale, box.h / scale),
            extract_crop_batch(frame, box.center, scale, self.settings.search_size, padding_color),
        )

    def locate(self, frame: np.ndarray, regions: list[LargeRegion]) -> list[LargeCandidate]:
        candidates: list[LargeCandidate] = []
        for batch in batched(regions, self._graphs.batch_size, strict=False):
            crops = [self._extract_search_crop(frame, region) for region in batch]
            templates = [region.target.template.keys_values for region in batch]
            outputs = self._graphs.search(concatenate_batches(crops), concatenate_batches(templates))
            candidates += map(self._make_candidate, batch, crops, outputs, strict=True)
        return candidates

    def verify_candidate(self, candidate: LargeCandidate) -> float:
        """The presence head is the verifier: it is trained against other objects of the target's class."""
        return sigmoid(candidate.features.presence_logit)

    def compute_updated_template(self, candidate: LargeCandidate) -> LargeTemplate:
        """Replace the recent template with one that is cut from the candidate's search crop."""
        region = candidate.region
        box = candidate.reported_box
        search_crop = candidate.features.crop[0]
        x, y = np.subtract(box.center, region.box.center) / self.compute_region_scale(region)
        crop_center = self.settings.search_size / 2
        scale = self.compute_crop_scale(box)
        exemplar = extract_crop_batch(
            search_crop,
            (crop_center + x, crop_center + y),
            scale / self.compute_region_scale(region),
            self.settings.exemplar_size,
            compute_mean_color(search_crop),
        )
        template = region.target.template
        keys_values = self._graphs.replace_recent_template(template.keys_values, exemplar, box.w / scale, box.h / scale)
        return template._replace(keys_values=keys_values)

    def compute_mask(self, candidate: LargeCandidate, frame_shape: tuple[int, ...]) -> np.ndarray:
        region = candidate.region
        logits = self._graphs.compute_mask_logits(candidate.features.crop, candidate.features.mask_features)
        bounds = candidate.reported_box.scale_about_center(MASK_BOX_SCALE)
        return paste_mask(logits, region.box.center, self.compute_region_scale(region), bounds, frame_shape)

    def locate_initial_box(self, target: Target[LargeTemplate]) -> LargeCandidate:
        region = SearchRegion(target, target.initial_box, Origin.LOCAL_SEARCH)
        crop = target.template.initial_crop
        (output,) = self._graphs.search(crop, target.template.keys_values)
        candidate = self._make_candidate(region, crop, output)
        candidate.output_box = target.initial_box
        return candidate

    def _extract_search_crop(self, frame: np.ndarray, region: LargeRegion) -> np.ndarray:
        scale = self.compute_region_scale(region)
        padding_color = region.target.padding_color
        return extract_crop_batch(frame, region.box.center, scale, self.settings.search_size, padding_color)

    def _make_candidate(self, region: LargeRegion, crop: np.ndarray, output: SearchOutput) -> LargeCandidate:
        scale = self.compute_region_scale(region)
        output = suppress_excluded_cells(output, region, scale, self.settings)
        decoded = decode_search_output(output, region, scale, self.settings)
        score = self.compute_score(region.target, decoded.logit)
        features = LargeFeatures(crop, output.features, decoded.logit)
        return Candidate(region, decoded.box, score, output.quality_map, features, decoded.output_box)
