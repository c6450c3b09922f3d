"""Detects that another object has replaced a box's contents between two frames, as at a cut."""

from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.geometry.crops import resize_box_contents
from siamfc.inference.verifier_graphs import Verifier
from siamfc.models.settings import VERIFIER_BOX_SCALE
from siamfc.tracking.identity import INITIAL_USUAL_LOGIT
from siamfc.tracking.target import AnyCandidate
from siamfc.tracking.target_verifier import TargetVerifier

THUMBNAIL_SIZE = 8
# A change is abrupt if it exceeds this multiple of the usual change, and this many gray levels on average.
ABRUPT_CHANGE_RATIO = 2.0
MIN_ABRUPT_CHANGE = 8.0
CHANGE_EMA_RATE = 0.2
# After an abrupt change, a box that is below both logits, against the memory and against the previous frame's box,
# is on another object. The second rises with the target's recent logits.
BREAK_MEMORY_LOGIT = 2.5
BREAK_LINK_LOGIT = 2.5
# The test is skipped below this IoU with the previous box, because fast motion also changes a box abruptly.
BREAK_IOU = 0.5
# It is also skipped above both this score and this normalized correlation with the previous box, which a change of
# lighting leaves high.
BREAK_SCORE = 0.8
BREAK_CORRELATION = 0.7
# That correlation is between copies of this side, at shifts of up to this many of their pixels.
CORRELATION_SIZE = 24
MAX_CORRELATION_SHIFT = 3


class _Contents(NamedTuple):
    # An input for the verifier.
    crop: np.ndarray
    thumbnail: np.ndarray


class ReplacementDetector:
    def __init__(self, verifier: Verifier, target_verifier: TargetVerifier, frame: np.ndarray, box: Box) -> None:
        self._verifier = verifier
        self._target_verifier = target_verifier
        self._usual_change = MIN_ABRUPT_CHANGE
        self.record_box(frame, box)

    def record_box(self, frame: np.ndarray, box: Box) -> None:
        self._contents = self._extract_contents(frame, box)

    def record_gradual_change(self, frame: np.ndarray, box: Box) -> bool:
        """Record the contents of `box` and return true, unless they have changed abruptly."""
        contents = self._extract_contents(frame, box)
        change = self._measure_change(contents)
        if self._is_abrupt(change):
            return False
        self._record_change(contents, change)
        return True

    def detect_replacement(self, frame: np.ndarray, candidate: AnyCandidate, previous_box: Box) -> bool:
        """Record the candidate's contents. Return whether they changed abruptly, to an object other than the target."""
        previous_crop = self._contents.crop
        contents = self._extract_contents(frame, candidate.reported_box)
        change = self._measure_change(contents)
        is_abrupt = self._is_abrupt(change)
        self._record_change(contents, change)
        if not is_abrupt or compute_iou(candidate.box, previous_box) < BREAK_IOU:
            return False
        if candidate.score > BREAK_SCORE and _correlate_crops(previous_crop, contents.crop) > BREAK_CORRELATION:
            return False
        verification = self._target_verifier.verify_candidate(frame, candidate)
        if self._target_verifier.adapt_logit(verification) > BREAK_MEMORY_LOGIT:
            return False
        previous_embedding = self._verifier.embed_crop(previous_crop)
        [link_logit] = self._verifier.compare_embeddings(verification.embedding, previous_embedding[None]).tolist()
        return link_logit < BREAK_LINK_LOGIT + max(self._target_verifier.recent_logit - INITIAL_USUAL_LOGIT, 0)

    def _extract_contents(self, frame: np.ndarray, box: Box) -> _Contents:
        crop = resize_box_contents(frame, box.scale_about_center(VERIFIER_BOX_SCALE), self._verifier.crop_size)
        return _Contents(crop, cv2.resize(crop, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA))

    def _measure_change(self, contents: _Contents) -> float:
        return cv2.norm(contents.thumbnail, self._contents.thumbnail, cv2.NORM_L1) / contents.thumbnail.size

    def _is_abrupt(self, change: float) -> bool:
        return change > max(ABRUPT_CHANGE_RATIO * self._usual_change, MIN_ABRUPT_CHANGE)

    def _record_change(self, contents: _Contents, change: float) -> None:
        self._contents = contents
        self._usual_change += (change - self._usual_change) * CHANGE_EMA_RATE


def _correlate_crops(previous_crop: np.ndarray, crop: np.ndarray) -> float:
    size = (CORRELATION_SIZE, CORRELATION_SIZE)
    window = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    inner = slice(MAX_CORRELATION_SHIFT, -MAX_CORRELATION_SHIFT)
    patch = cv2.resize(previous_crop, size, interpolation=cv2.INTER_AREA)[inner, inner]
    # As one channel, so that a change of color lowers the correlation. A shift is then a multiple of three columns.
    response = cv2.matchTemplate(window.reshape(len(window), -1), patch.reshape(len(patch), -1), cv2.TM_CCOEFF_NORMED)
    return float(response[:, ::3].max())
