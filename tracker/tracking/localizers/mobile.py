"""The localizer of `mobile`: one search crop yields a quality, a box and a logit for each cell."""

from collections import defaultdict
from itertools import batched

import numpy as np

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.geometry.crops import Color, extract_crop_batch
from siamfc.inference.engine import Engine
from siamfc.inference.mobile_graphs import MobileGraphs
from siamfc.inference.search_output import SearchOutput
from siamfc.metrics import compound_rate, sigmoid
from siamfc.models.settings import MobileSettings
from siamfc.tracking.localizers.box_decoding import decode_search_output, suppress_excluded_cells
from siamfc.tracking.localizers.box_head import BoxHeadLocalizer, concatenate_batches, reject_scales
from siamfc.tracking.target import Candidate, Origin, SearchRegion

# The weight of the verification logit in a score at or below `verification_threshold`.
VERIFIER_WEIGHT = 0.5
# A reduced and a full search found the same object if their boxes' IoU exceeds this.
SEARCH_AGREEMENT_IOU = 0.5
# Around a motion step's box, a reduced search is sufficient at a score that is this much lower.
PREDICTED_THRESHOLD_REDUCTION = 0.1

# The template and the features are the arrays that `MobileGraphs` describes.
type MobileRegion = SearchRegion[np.ndarray]
type MobileCandidate = Candidate[np.ndarray, np.ndarray]


def build_localizer(settings: MobileSettings, engine: Engine, scales: int | None) -> MobileLocalizer:
    reject_scales(settings, scales)
    return MobileLocalizer(settings, MobileGraphs(engine))


class MobileLocalizer(BoxHeadLocalizer[np.ndarray, np.ndarray]):
    settings: MobileSettings
    supports_motion_steps = True

    def __init__(self, settings: MobileSettings, graphs: MobileGraphs) -> None:
        super().__init__(settings)
        self._graphs = graphs

    def extract_template(self, frame: np.ndarray, box: Box, padding_color: Color) -> np.ndarray:
        scale = self.compute_crop_scale(box)
        exemplar = extract_crop_batch(frame, box.center, scale, self.settings.exemplar_size, padding_color)
        return self._graphs.extract_templates(exemplar, box.w / scale, box.h / scale)

    def locate(self, frame: np.ndarray, regions: list[MobileRegion]) -> list[MobileCandidate]:
        """Run the reduced search where it is allowed, and the full search wherever that is not sufficient."""
        candidates = self._run_reduced_searches(frame, regions)
        full_search_indices = [
            index
            for index in range(len(regions))
            if index not in candidates or not self.fits_reduced_search(candidates[index])
        ]
        if full_search_indices:
            full_regions = [regions[index] for index in full_search_indices]
            full_candidates = self._search(frame, full_regions, self.settings.search_size)
            for index, candidate in zip(full_search_indices, full_candidates, strict=True):
                reduced = candidates.get(index)
                # A weak match scores higher in a reduced search, which has fewer distractors. The mean of the two
                # scores avoids a sudden drop.
                if reduced and compute_iou(reduced.box, candidate.box) > SEARCH_AGREEMENT_IOU:
                    candidate.score = (reduced.score + candidate.score) / 2
                candidates[index] = candidate
        return [candidates[index] for index in range(len(regions))]

    def fits_reduced_search(self, candidate: MobileCandidate) -> bool:
        """True if the score is high and the box lies inside the margins of a reduced search of its region."""
        region = candidate.region
        scale = self.compute_region_scale(region)
        aspect_offset = self._compute_aspect_offset(region)
        x, y = candidate.box.center
        region_x, region_y = region.box.center
        required_width = (2 * abs(x - region_x) + candidate.box.w) / scale
        required_height = (2 * abs(y - region_y) + candidate.box.h) / scale
        available_size = self.settings.reduced_search_size - 2 * self.settings.reduced_search_margin
        threshold = self.settings.reduced_search_threshold - PREDICTED_THRESHOLD_REDUCTION * region.is_predicted
        return (
            candidate.score > threshold
            and required_width < available_size + aspect_offset
            and required_height < available_size - aspect_offset
        )

    def verify_candidate(self, candidate: MobileCandidate) -> float:
        return sigmoid(self._graphs.compute_verification_logit(*self._get_roi_inputs(candidate)))

    def compute_updated_template(self, candidate: MobileCandidate) -> np.ndarray:
        # After motion steps, one update stands for all those that were due.
        update_count = max(candidate.region.elapsed_frame_count / max(self.settings.template_update_interval, 1), 1)
        rate = compound_rate(self.settings.template_update_rate, update_count)
        return self._graphs.update_templates(*self._get_roi_inputs(candidate), rate)

    def _run_reduced_searches(self, frame: np.ndarray, regions: list[MobileRegion]) -> dict[int, MobileCandidate]:
        """Return candidates by region index. Regions are grouped by crop shape, because a batch has one shape."""
        indices_by_offset: dict[int, list[int]] = defaultdict(list)
        for index, region in enumerate(regions):
            if region.use_reduced_search:
                indices_by_offset[self._compute_aspect_offset(region)].append(index)
        candidates: dict[int, MobileCandidate] = {}
        for aspect_offset, indices in indices_by_offset.items():
            group = [regions[index] for index in indices]
            group_candidates = self._search(frame, group, self.settings.reduced_search_size, aspect_offset)
            candidates.update(zip(indices, group_candidates, strict=True))
        return candidates

    def _search(
        self, frame: np.ndarray, regions: list[MobileRegion], crop_size: int, aspect_offset: int = 0
    ) -> list[MobileCandidate]:
        candidates: list[MobileCandidate] = []
        for batch in batched(regions, self._graphs.batch_size, strict=False):
            scales = [self.compute_region_scale(region) for region in batch]
            crops = [
                extract_crop_batch(
                    frame, region.box.center, scale, crop_size, region.target.padding_color, aspect_offset
                )
                for region, scale in zip(batch, scales, strict=True)
            ]
            templates = [region.target.template for region in batch]
            outputs = self._graphs.search(concatenate_batches(crops), concatenate_batches(templates))
            candidates += map(self._make_candidate, batch, outputs, scales, strict=True)
        return candidates

    def _make_candidate(self, region: MobileRegion, output: SearchOutput, scale: float) -> MobileCandidate:
        is_local = region.origin is not Origin.GLOBAL_SEARCH
        output = suppress_excluded_cells(output, region, scale, self.settings)
        decoded = decode_search_output(output, region, scale, self.settings)
        score = self.compute_score(region.target, decoded.logit)
        candidate = Candidate(region, decoded.box, score, output.quality_map, output.features, decoded.output_box)
        # A weak response may only mean that the box fits badly, so the verification head contributes to its score.
        if is_local and score <= self.settings.verification_threshold:
            verification_logit = self._graphs.compute_verification_logit(*self._get_roi_inputs(candidate))
            candidate.score = self.compute_score(region.target, decoded.logit + VERIFIER_WEIGHT * verification_logit)
        return candidate

    def _compute_aspect_offset(self, region: MobileRegion) -> int:
        """Return the pixels to add to a reduced search's width, and remove from its height, to equalize its margins."""
        stride = self.settings.stride
        max_cells = self.settings.reduced_search_max_aspect_cells
        cell_count = round((region.box.w - region.box.h) / self.compute_region_scale(region) / 2 / stride)
        return min(max(cell_count, -max_cells), max_cells) * stride

    def _get_roi_inputs(self, candidate: MobileCandidate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the target's templates, the search's features, and the candidate's box in that search's crop."""
        region = candidate.region
        x, y = candidate.box.center
        region_x, region_y = region.box.center
        box = np.array([[x - region_x, y - region_y, candidate.box.w, candidate.box.h]], np.float32)
        return region.target.template, candidate.features, box / self.compute_region_scale(region)
